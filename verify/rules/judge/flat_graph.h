#pragma once

// A graph in the form that is cheapest to run many times.

#include <string>
#include <vector>

#include "engine/base/error.h"
#include "engine/ops/op_set.h"
#include "verify/rules/judge/fold_log.h"

namespace rw::verify {

/// A tensor too large to try many times, which is no fault of its graph.
struct TooLarge : Error {
  using Error::Error;
};

/// A small inferred graph as a list of standard ops: bodies are expanded, and folded floats are
/// computed again. Values are numbered, and -1 is an absent one.
struct FlatGraph {
  struct Step {
    OpName op;
    Attributes attributes;
    std::vector<int> inputs, results;
    bool is_sized = true;
  };
  struct Slot {
    DType dtype;
    /// A constant's contents, or an input's default.
    Tensor tensor;
    bool is_constant = false;
    /// A fold gave an equal constant, which this one may stand for, so it may have been rounded.
    bool may_be_folded = false;
  };
  struct Port {
    std::string name;
    int slot;
  };

  /// Throws if it has an op with no plain kernel, or a tensor too large to try many times.
  /// With `formulas`, a standard op is expanded too: by its body, or by its `formula.` op there.
  FlatGraph(const Graph& graph, const OpSet& ops, const FoldLog& log,
            const OpSet* formulas = nullptr);

  /// The rounding of the coarsest float among the outputs, or 0.
  double epsilon_in_use() const;

  /// Every value, with only the inputs and constants filled in.
  std::vector<Tensor> start(const NamedTensors& given) const;
  /// The outputs, on the plain kernels and in the graph's own types.
  std::vector<Tensor> run(const NamedTensors& given) const;
  std::vector<Tensor> outputs_among(const std::vector<Tensor>& values) const;

  std::vector<Slot> slots;
  std::vector<Step> steps;
  std::vector<Port> inputs, outputs;
  /// What the last `run` cost: the elements that it wrote, and a share of the products that it
  /// summed.
  mutable int64_t element_total = 0;
  bool is_random = false;
};

std::vector<Tensor> operands_of(const FlatGraph::Step& step, const std::vector<Tensor>& values);
/// Throws rather than build a huge result.
std::vector<Tensor> run_step(const FlatGraph::Step& step, std::span<const Tensor> operands);

}  // namespace rw::verify
