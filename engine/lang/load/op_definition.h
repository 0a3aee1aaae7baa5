#pragma once

// Schemas and bodies from `op` and `attr` definitions.

#include <memory>

#include "engine/lang/ast.h"
#include "engine/ops/op_set.h"

namespace rw::lang {

/// The body of an `op` or `attr`, which keeps its file alive.
class DefinedBody : public Body {
 public:
  DefinedBody(std::shared_ptr<const Module> module, const Definition& definition)
      : module(std::move(module)), definition(&definition) {}

  std::vector<Value*> expand(Builder& builder, std::span<Value* const> inputs,
                             const Attributes& attributes) const override;

  std::shared_ptr<const Module> module;
  const Definition* definition;
};

/// The target whose file defines the op, and whose runtime has a kernel for it; else empty.
std::string_view target_of(const Schema& schema);

/// Whether the node's bodies may take another path, and not just fail, if a constant is hidden.
bool asks_about_constants(const OpSet& ops, const Node& node);

/// The inputs, attributes and results that an `op` or `fuse` declares; no body yet.
Schema schema_of(const Definition& op);
Extension extension_of(const Definition& attr);
/// The spec of a parameter with a default, which must be checked. Throws if that has no value.
AttributeSpec spec_of(const Parameter& parameter, std::string name, size_t frame_size);

}  // namespace rw::lang
