#include "engine/rewrite/gradients/gradient_table.h"

#include <algorithm>

#include "engine/ops/expand.h"

namespace rw::rewrite {
namespace {

bool gives_levels(const OpSet& ops, const Node& node) {
  if (has_trait(node.op, Trait::Quantizes)) return true;
  if (!ops.has_own_body(node)) return false;
  const Refusable<Graph> body = try_expand_node(ops, node);
  return !body || std::ranges::any_of(body->sorted_nodes(),
                                      [&](const Node* inner) { return gives_levels(ops, *inner); });
}

}  // namespace

GradientTable::Entry& GradientTable::entry(const Value& value) {
  if (value.id() >= entries_.size()) entries_.resize(builder_.graph().value_id_limit());
  return entries_[value.id()];
}

void GradientTable::propagate(const Node& node) {
  const auto is_varying = [&](const Value* operand) { return varies(operand); };
  if (std::ranges::none_of(node.operands(), is_varying) || has_trait(node.op, Trait::ReadsShape))
    return;
  // An index or a truth value has a derivative of zero. Levels stand for real numbers, so a zero
  // for them would hide a path.
  const bool reads_levels = std::ranges::any_of(node.operands(), [&](const Value* operand) {
    return varies(operand) && is_integer(operand->type.dtype);
  });
  for (const Value* result : node.outputs()) {
    const DType dtype = result->type.dtype;
    if (is_integer(dtype) ? reads_levels || gives_levels(builder_.ops(), node)
                          : dtype != DType::Bool)
      mark_varying(*result);
  }
}

void GradientTable::add(Value& value, Value* term) {
  term = with_shape_of(builder_, term, value);
  Value* earlier = gradient(value);
  Value* sum = earlier ? builder_.call("Add", {earlier, term}) : term;
  entry(value).gradient = sum;
}

Value* zeros_like(Builder& builder, Value& value) {
  return builder.call("Expand", {builder.constant(Tensor::scalar(value.type.dtype, 0)),
                                 builder.call("Shape", {&value})});
}

Value* with_shape_of(Builder& builder, Value* value, Value& like) {
  if (value->type.shape == like.type.shape) return value;
  return builder.call("Reshape", {value, builder.call("Shape", {&like})},
                      {{"allowzero", int64_t{1}}});
}

}  // namespace rw::rewrite
