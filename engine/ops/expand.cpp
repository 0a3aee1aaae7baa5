#include "engine/ops/expand.h"

#include <algorithm>

#include "engine/base/error.h"
#include "engine/ops/body_memo.h"
#include "engine/ops/builder.h"
#include "engine/ops/inference.h"
#include "engine/ops/presumption.h"
#include "engine/ops/validate.h"

namespace rw {
namespace {

/// Saved definitions can be made to call each other in a ring.
class ExpansionDepth {
 public:
  explicit ExpansionDepth(const Node& node) {
    if (depth_ >= kLimit)
      fail("the bodies under {} nest more than {} deep", describe(node), kLimit);
    ++depth_;
  }
  ~ExpansionDepth() { --depth_; }

 private:
  static constexpr int kLimit = 32;
  static inline thread_local int depth_ = 0;
};

std::vector<Value*> expand_extensions(Builder& builder, const Node& node,
                                      std::span<Value* const> inputs) {
  const std::vector<const Extension*> extensions = builder.ops().extensions_on(node);
  Attributes base = node.attributes;
  for (const Extension* extension : extensions) {
    base.erase(extension->name);
    for (const AttributeSpec& parameter : extension->parameters) base.erase(parameter.name);
  }
  std::vector<Value*> results =
      builder.call(node.op, inputs, std::move(base), node.outputs().size());
  for (const Extension* extension : extensions) {
    results[0] = extension->body->expand(builder, {results.data(), 1}, node.attributes)[0];
  }
  return results;
}

}  // namespace

Graph expand_node(const OpSet& ops, const Node& node, LargeConstants large) {
  const ExpansionDepth depth(node);
  const Schema* schema = ops.find(node.op);
  const bool extended = !ops.extensions_on(node).empty();
  if (!schema || (!extended && !schema->body)) fail("{} has no body", describe(node));
  if (schema->is_foreign) check_form(ops, *schema, node);

  Graph graph;
  std::vector<Value*> inputs;
  for (const Value* outer : node.inputs()) {
    const size_t slot = inputs.size();
    inputs.push_back(outer ? graph.add_input(fmt::format("input{}", slot), {}) : nullptr);
    if (!outer) continue;
    if (large == LargeConstants::Hidden && outer->is_constant &&
        outer->tensor.count() > kSteeringElements) {
      inputs.back()->type = outer->type;
    } else {
      copy_facts(*outer, *inputs.back());
    }
  }
  Builder builder(graph, ops);
  const std::vector<Value*> results = extended
                                          ? expand_extensions(builder, node, inputs)
                                          : schema->body->expand(builder, inputs, node.attributes);
  if (results.size() < node.outputs().size()) {
    fail("{} has {} results, but its body gives {}", describe(node), node.outputs().size(),
         results.size());
  }
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    const bool own = results[i]->producer() && !results[i]->is_output();
    graph.add_output(own ? results[i] : builder.call("Identity", {results[i]}));
  }
  for (uint32_t id = graph.node_id_limit(); id-- > 0;) {
    Node& built = graph.node_at(id);
    if (std::ranges::none_of(built.outputs(), &Value::is_read)) graph.remove_node(built);
  }
  return graph;
}

void infer_through_body(const OpSet& ops, Node& node) {
  static thread_local BodyMemo<std::vector<Value>> memo;
  const std::vector<Value>* known = memo.find(ops, node);
  if (known && !is_watching_meetings()) {
    for (Value* result : node.outputs()) copy_facts((*known)[result->index()], *result);
    return;
  }

  const size_t presumed = Presumption::count();
  const Graph body = expand_node(ops, node);
  std::vector<Value> results;
  bool reusable = !known && Presumption::count() == presumed;
  for (Value* result : node.outputs()) {
    const Value& inner = *body.outputs()[result->index()].value;
    result->type = inner.type;
    result->elements = inner.elements;
    copy_facts(*result, results.emplace_back());
    // An unknown dim belongs to one node alone.
    reusable &= std::ranges::none_of(inner.type.shape.value_or(Shape()), &Dim::is_opaque) &&
                std::ranges::none_of(inner.elements.value_or(Shape()), &Dim::is_opaque);
  }
  if (reusable) memo.add(ops, node, std::move(results));
}

}  // namespace rw
