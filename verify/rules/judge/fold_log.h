#pragma once

// Records constant folding, so that it can be replayed.

#include <deque>

#include "engine/ops/evaluator.h"
#include "runtime/backends/reference/evaluator.h"

namespace rw::verify {

/// The reference evaluator, with a record of how each constant was computed, so that the
/// computation can be repeated without its rounding. It must outlive the graphs that it folds.
class FoldLog : public Evaluator {
 public:
  struct Fold {
    OpName op;
    std::vector<Tensor> inputs;
    Attributes attributes;
    std::vector<Tensor> results;
  };

  bool supports(OpName op) const override { return reference_evaluator().supports(op); }
  std::vector<Tensor> evaluate(OpName op, std::span<const Tensor> inputs,
                               const Attributes& attributes, size_t output_count) const override {
    std::vector<Tensor> results =
        reference_evaluator().evaluate(op, inputs, attributes, output_count);
    folds_.push_back({op, {inputs.begin(), inputs.end()}, attributes, results});
    return results;
  }

  const std::deque<Fold>& folds() const { return folds_; }

 private:
  mutable std::deque<Fold> folds_;
};

}  // namespace rw::verify
