#pragma once

// Builds graphs whose types are always inferred.

#include <span>
#include <vector>

#include "engine/ops/constant_pool.h"
#include "engine/ops/derived_constants.h"
#include "engine/ops/fold.h"

namespace rw {

struct DimAtom;

/// Adds inferred nodes to a graph. With an evaluator, an op on constants gives a constant.
class Builder {
 public:
  Builder(Graph& graph, const OpSet& ops, const Evaluator* evaluator = nullptr)
      : graph_(graph), ops_(ops), evaluator_(evaluator) {}

  Graph& graph() const { return graph_; }
  const OpSet& ops() const { return ops_; }

  /// `constant` gives these again. Only a constant that is sure to stay in the graph may be added.
  ConstantPool& pool() { return pool_; }
  const ConstantPool& pool() const { return pool_; }

  Value* constant(Tensor tensor);
  /// Throws if the node is ill formed, or if a computed constant overflows.
  std::vector<Value*> call(OpName op, std::span<Value* const> inputs, Attributes attributes,
                           size_t result_count);
  Value* call(OpName op, std::initializer_list<Value*> inputs, Attributes attributes = {});
  /// Whether each input is a constant, or follows from constants by nodes that did not fold.
  bool may_fold(const Node& node) const;
  /// The results of `fold_node` as constants. The same fold of large constants gives the same ones.
  std::vector<Value*> fold(const Node& node, FoldBudget budget);

  /// An i64 tensor of these sizes that holds `dims`, computed from the shapes of the graph's
  /// inputs. Throws if neither they nor the values given to `offer_shape` show one of the symbols.
  Value* dims(std::span<const Dim> dims, const Sizes& sizes);
  /// Lets `dims` read this value's shape too.
  void offer_shape(Value* value) { offered_.push_back(value); }
  void withdraw_shapes() { offered_.clear(); }
  /// Frees what calls have computed on the way to the constants from this id on that are read.
  void settle_constants(uint32_t first_value);

 private:
  std::vector<Tensor> compute(const Node& node, FoldBudget budget);
  std::vector<Value*> add_folded(const Node& node, std::vector<Tensor> results);
  Value* read_dim(Dim dim);
  Value* compute_dim(Dim dim);
  Value* compute_atom(const DimAtom& atom);

  Graph& graph_;
  const OpSet& ops_;
  const Evaluator* evaluator_;
  std::vector<Value*> offered_;
  /// By value id. Only a hint, since ids are given again.
  std::vector<bool> unfolded_;
  ConstantPool pool_;
  DerivedConstants derived_;
  HeldResults held_;
};

}  // namespace rw
