#include "verify/rules/judge/bound_check.h"

namespace rw::verify {
namespace {

/// The rewrite's graph with other outputs: the old values, or, given a bound, the new ones moved
/// toward the old by at most that. Unless the bound fails, the two are the same.
Graph side_of(const rewrite::Rewrite& rewrite, const OpSet& ops, Value* bound) {
  Graph side;
  std::vector<Value*> copies(rewrite.graph.value_id_limit());
  for (const Value* input : rewrite.graph.inputs()) {
    copies[input->id()] = side.add_input(input->name, input->type);
    copies[input->id()]->tensor = input->tensor;
  }
  const auto copy_of = [&](const Value* value, const auto& self) -> Value* {
    if (!value || copies[value->id()]) return value ? copies[value->id()] : nullptr;
    if (!value->producer()) return copies[value->id()] = side.add_constant(value->tensor);
    const Node& node = *value->producer();
    std::vector<Value*> inputs;
    for (const Value* input : node.inputs()) inputs.push_back(self(input, self));
    const Node& copy = *side.add_node(node.op, inputs, node.attributes, node.outputs().size());
    for (const Value* result : node.outputs())
      copy_facts(*result, *(copies[result->id()] = copy.output(result->index())));
    return copies[value->id()];
  };
  Builder builder(side, ops);
  for (const auto& [from, to] : rewrite.replacements) {
    Value* result = copy_of(from, copy_of);
    if (bound) {
      Value *moved = copy_of(to, copy_of), *most = copy_of(bound, copy_of);
      Value* gap = builder.call("Min", {builder.call("Sub", {moved, result}), most});
      result =
          builder.call("Sub", {moved, builder.call("Max", {gap, builder.call("Neg", {most})})});
    }
    side.add_output(result);
  }
  return side;
}

}  // namespace

bool BoundCheck::approve(const rewrite::Rewrite& rewrite) {
  if (left_-- <= 0) return false;
  if (rewrite.is_lossy()) {
    Value* bound = rewrite.build_bound();
    judges_.emplace_back(FlatGraph(side_of(rewrite, ops_, nullptr), ops_, log_),
                         FlatGraph(side_of(rewrite, ops_, bound), ops_, log_));
  }
  return true;
}

Judgement BoundCheck::compare(const NamedTensors& inputs) const {
  Judgement all;
  for (const Judge& judge : judges_) {
    const Judgement one = judge.compare(inputs);
    if (one.difference)
      return {true, "it passes its bound: brought back by that much, " + *one.difference};
    all.compared |= one.compared;
  }
  return all;
}

}  // namespace rw::verify
