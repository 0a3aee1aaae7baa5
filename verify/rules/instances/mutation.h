#pragma once

// Mutates and shrinks instances.

#include "verify/rules/instances/instance.h"

namespace rw::verify {

/// Makes one random change: to types, shapes, values, attributes, wiring or readers. The draft may
/// then be ill formed, or unchanged.
void mutate(InstanceDraft& draft, const OpSet& ops, Sampler& sampler);

/// How many turns it takes `vary_attribute` to try each attribute of each node a few times.
size_t count_attribute_turns(const Graph& graph, const OpSet& ops);
void vary_attribute(InstanceDraft& draft, const OpSet& ops, Sampler& sampler, size_t turn);

/// One axis of one leaf, which is to grow just past a number in the rule.
struct Stretch {
  size_t leaf;
  int64_t axis_from_end, bound;
};
std::vector<Stretch> stretches_of(const Instance& instance, const Sampler& sampler);
/// Greater sizes and ends in the graph come down to the bound, and the other axes become short.
void stretch_axis(InstanceDraft& draft, const OpSet& ops, Sampler& sampler, const Stretch& stretch);

/// As `mutate`, with changes that tend to make it smaller and easier to read.
void simplify(InstanceDraft& draft, const OpSet& ops, Sampler& sampler);

}  // namespace rw::verify
