#include "verify/rules/instances/mutation.h"

#include "verify/rules/instances/mutator.h"

namespace rw::verify {

void mutate(InstanceDraft& draft, const OpSet& ops, Sampler& sampler) {
  using M = Mutator;
  M(draft, ops, sampler, false).apply({&M::retype_all,       &M::retype_all,
                                       &M::retype_all,       &M::retype_one,
                                       &M::resize_all,       &M::resize_all,
                                       &M::resize_all,       &M::symbolize,
                                       &M::symbolize,        &M::resize_symbol,
                                       &M::reshape_one,      &M::reshape_one,
                                       &M::reshape_one,      &M::reshape_one,
                                       &M::reshape_one,      &M::change_rank,
                                       &M::change_rank,      &M::redraw_values,
                                       &M::redraw_values,    &M::nudge_values,
                                       &M::nudge_values,     &M::nudge_values,
                                       &M::toggle_constant,  &M::change_attribute,
                                       &M::change_attribute, &M::change_attribute,
                                       &M::change_attribute, &M::change_attribute,
                                       &M::drop_attribute,   &M::add_extension,
                                       &M::resuggest_input,  &M::resuggest_input,
                                       &M::resuggest_input,  &M::drop_input,
                                       &M::swap_inputs,      &M::rewire,
                                       &M::swap_op,          &M::bypass_node,
                                       &M::add_output,       &M::add_reader,
                                       &M::add_result,       &M::add_sibling,
                                       &M::lengthen,         &M::lengthen,
                                       &M::lengthen,         &M::widen});
}

size_t count_attribute_turns(const Graph& graph, const OpSet& ops) {
  size_t count = 0;
  for (const Node* node : graph.sorted_nodes()) count += ops.find(node->op)->attributes.size();
  return kTurnsPerAttribute * count;
}

void vary_attribute(InstanceDraft& draft, const OpSet& ops, Sampler& sampler, size_t turn) {
  Mutator(draft, ops, sampler, false).change_attribute_in_turn(turn);
}

std::vector<Stretch> stretches_of(const Instance& instance, const Sampler& sampler) {
  const InstanceDraft draft(instance);
  const std::vector<Value*> leaves = draft.leaves();
  std::vector<Stretch> stretches;
  for (const int64_t bound : sampler.words.bounds) {
    for (size_t leaf = 0; leaf < leaves.size() && bound <= sampler.longest; ++leaf) {
      for (int axis = 1; axis <= leaves[leaf]->type.rank() && !is_steering(*leaves[leaf]); ++axis)
        stretches.push_back({leaf, axis, bound});
    }
  }
  return stretches;
}

void stretch_axis(InstanceDraft& draft, const OpSet& ops, Sampler& sampler,
                  const Stretch& stretch) {
  Mutator(draft, ops, sampler, false).stretch(stretch);
}

void simplify(InstanceDraft& draft, const OpSet& ops, Sampler& sampler) {
  using M = Mutator;
  M(draft, ops, sampler, true)
      .apply({&M::retype_all, &M::resize_all, &M::resize_all, &M::resize_all, &M::resize_symbol,
              &M::reshape_one, &M::reshape_one, &M::change_rank, &M::round_values, &M::round_values,
              &M::round_values, &M::drop_attribute, &M::change_attribute, &M::resuggest_input,
              &M::drop_input, &M::bypass_node, &M::rewire, &M::drop_output, &M::make_input});
}

}  // namespace rw::verify
