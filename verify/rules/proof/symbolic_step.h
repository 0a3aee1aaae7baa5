#pragma once

// One op on tensors of terms.

#include <optional>

#include "verify/rules/judge/flat_graph.h"
#include "verify/rules/proof/number_reader.h"

namespace rw::verify {

/// A symbolic tensor is an i64 tensor of Terms, so that the plain kernels can move its elements.
struct SymbolicStep {
  const FlatGraph::Step& step;
  std::vector<Tensor> operands;
  /// The same operands, and the results, at the instance's own numbers.
  std::vector<Tensor> sampled_operands, sampled_results;
  Terms& terms;
  NumberReader& numbers;
  /// The rounding of the coarsest float among the graph's outputs.
  double epsilon_in_use;

  Reach reach_of(size_t slot) const;
  Tensor result_of(std::span<const Term> elements) const {
    return Tensor::from_integers(DType::I64, sampled_results[0].sizes(), elements);
  }
};

/// Each gives nothing if the op is of another kind, or if its form is beyond the method.
std::optional<Tensor> run_elementwise(const SymbolicStep& call);
/// Reductions, Softmax, pools and products.
std::optional<Tensor> run_combining(const SymbolicStep& call);

}  // namespace rw::verify
