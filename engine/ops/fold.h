#pragma once

// Constant folding, within a budget.

#include <vector>

#include "engine/ops/evaluator.h"
#include "engine/ops/op_set.h"

namespace rw {

enum class FoldBudget : uint8_t {
  /// The results may be little larger than the constants that they set free.
  NoGrowth,
  /// A rule asked for the constant: only a large broadcast stays a node.
  Requested,
};

/// False for a node that is unknown or random, or whose bodies hold such a node.
bool is_deterministic(const OpSet& ops, const Node& node);

/// The large results of the folds in one rewrite. Later steps of its formulas read them, so they
/// stay in memory for a while; in the end only those stay that the graph uses, and that cost much
/// to repeat.
class HeldResults {
 public:
  void add(const Tensor& derived, const Tensor& computed);
  void settle(absl::FunctionRef<bool(const Tensor&)> is_used);

 private:
  std::vector<Tensor> tensors_;
};

/// The inferred node's results as constants, or nothing where it must stay: an input is not
/// constant, it is random, it quantizes, or the results are over budget. Large results are
/// deferred. Throws if evaluation fails, or if finite inputs give a result that is not.
std::vector<Tensor> fold_node(const OpSet& ops, const Evaluator& evaluator, const Node& node,
                              FoldBudget budget, HeldResults* held = nullptr);

/// The same for a node whose inputs come from a few nodes on constants, which stayed because their
/// results are large, as the product does in `w + a b`. Only the last result must meet the budget.
std::vector<Tensor> fold_expression(const OpSet& ops, const Evaluator& evaluator, const Node& root,
                                    FoldBudget budget);

/// A tensor of `elements`, which are all constants.
Tensor known_elements(DType dtype, Sizes sizes, std::span<const Dim> elements);

/// Whether it holds no infinity and no NaN.
bool is_finite(const Tensor& tensor);

}  // namespace rw
