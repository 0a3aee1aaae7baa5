#pragma once

// Gives a model the inputs and outputs of its backward pass.

#include <set>
#include <string>

#include "engine/lang/load/program.h"
#include "engine/ops/evaluator.h"
#include "engine/ops/model.h"

namespace rw::rewrite {

using Derivatives = std::vector<const lang::Definition*>;

/// The program's `grad` blocks that are no unchanged copy of a shipped one.
Derivatives own_derivatives(const lang::Program& program);
/// Its blocks in the order in which they are tried: those, and then the shipped ones.
Derivatives derivatives_in_order(const lang::Program& program);

struct Differentiated {
  /// The names on which no output depends. Their gradients are zeros.
  std::vector<std::string> unreached;
  std::set<const lang::Definition*> used;
};

/// Adds an input `y.grad` for each float output `y`, and an output `a.grad` for each of the inputs
/// `wrt`. Throws for an op on the path that has no derivative.
Differentiated differentiate(Model& model, const std::vector<std::string>& wrt,
                             const Derivatives& derivatives, const Evaluator& evaluator);

}  // namespace rw::rewrite
