#include "engine/io/shared/saved_bodies.h"

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/graph/walk.h"
#include "engine/io/shared/layout.h"
#include "engine/lang/load/definitions.h"

namespace rw::io {
namespace {

const Body* body_named(const OpSet& ops, const std::string& name) {
  if (const Extension* extension = ops.find_extension(name)) return extension->body.get();
  const Schema* schema = ops.find(name);
  return schema ? schema->body.get() : nullptr;
}

}  // namespace

std::map<std::string, std::string> used_bodies(const Model& model) {
  std::map<std::string, std::string> sources;
  for_each_node(model.graph, [&](const Node& node) {
    const Schema* schema = model.ops.find(node.op);
    if (!schema) return;
    if (schema->is_fused()) sources.try_emplace(node.op.str(), schema->body->source);
    for (const Extension* extension : model.ops.extensions_on(node)) {
      sources.try_emplace(extension->name, extension->body->source);
    }
  });
  return sources;
}

void restore_body(OpSet& ops, const std::string& name, const std::string& source) {
  // Parsing is slow beside loading a small model, and most bodies are the shipped ones.
  if (const Body* known = body_named(ops, name); known && known->source == source) return;
  lang::define_ops(ops, source, fmt::format("the saved body of {}", printable(name)));
  if (!body_named(ops, name)) fail("the saved body of {} does not define it", printable(name));
}

}  // namespace rw::io
