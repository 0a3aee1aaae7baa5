#pragma once

// The graphs on which a rule is tried.

#include <map>
#include <string>
#include <vector>

#include "engine/ops/model.h"
#include "verify/rules/instances/sampler.h"

namespace rw::verify {

/// A small inferred graph on which to try a rule, and the inputs to run it on.
struct Instance {
  Graph graph;
  /// The size of each symbolic dim.
  std::map<std::string, int64_t> sizes;
  /// In the graph's order.
  NamedTensors inputs;

  Instance clone() const { return {graph.clone(), sizes, inputs}; }
};

/// An instance while it is built or changed. Its types may be stale, and only what the outputs
/// read counts. A value with no producer is a constant or an input as `is_constant` says, and
/// either holds its data in `tensor`, which is made to fit `type` at the end.
struct InstanceDraft {
  InstanceDraft() = default;
  explicit InstanceDraft(const Instance& instance);

  Value* add_leaf(const Type& type, bool is_constant, Tensor data = {}, std::string name = "");
  /// The values with no producer that something reads.
  std::vector<Value*> leaves() const;
  int64_t size_of(Dim dim) const;
  Sizes sizes_of(const Type& type) const;

  Graph graph;
  std::vector<Value*> outputs;
  std::map<std::string, int64_t> sizes;
};

constexpr int64_t kMaxLeafElements = 1 << 17;

/// Throws if the draft is ill formed or large. `shell` lends its ops, and its graph is used up.
Instance finish(const InstanceDraft& draft, Model& shell, Sampler& sampler);

}  // namespace rw::verify
