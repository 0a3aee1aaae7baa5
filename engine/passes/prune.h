#pragma once

// Magnitude pruning to 2:4 sparsity.

#include <string>
#include <vector>

#include "engine/ops/model.h"

namespace rw::passes {

/// What became of one constant that a fully connected layer takes as its weights.
struct PruneOutcome {
  std::string name;
  Type type;
  /// Why it was left as it is; empty if it was pruned.
  std::string reason;
};

/// Makes the weights of MatMul, Gemm, rw.Linear and rw.GatedLinear 2:4 sparse along the reduction
/// axis, by magnitude. This changes the model's results. A constant that also serves in another
/// role stays whole.
std::vector<PruneOutcome> prune_model(Model& model);

}  // namespace rw::passes
