#pragma once

// Runs a small graph on terms.

#include "verify/rules/judge/flat_graph.h"
#include "verify/rules/proof/symbolic_step.h"

namespace rw::verify {

constexpr int64_t kMostSymbolicElements = 1 << 11;

/// The two sides of a rewrite share one of these, so that equal results are the same terms.
class SymbolicRun {
 public:
  /// Each element of `inputs` becomes a variable, whose sample it is.
  SymbolicRun(const NamedTensors& inputs, Terms& terms, NumberReader& numbers);

  /// The outputs as i64 tensors of terms. Throws if the graph does not run, or is too large.
  std::vector<Tensor> outputs_of(const FlatGraph& graph);
  /// What the steps assumed that only one side has. A step that both have needs nothing.
  std::set<std::string> assumptions() const;

 private:
  std::vector<Tensor> results_of(const SymbolicStep& call);
  Tensor read(const Tensor& constant);

  const NamedTensors& inputs_;
  NamedTensors variables_;
  Terms& terms_;
  NumberReader& numbers_;
  /// By a hash of the step and its results: the graphs that have it, and what it assumed.
  std::map<Residue, std::pair<std::set<const FlatGraph*>, std::set<std::string>>> steps_;
};

}  // namespace rw::verify
