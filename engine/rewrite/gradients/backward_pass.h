#pragma once

// Reverse-mode differentiation of a graph, by the `grad` blocks of rule files and by bodies.

#include <set>
#include <span>

#include "engine/lang/ast.h"
#include "engine/ops/builder.h"

namespace rw::rewrite {

/// An output, and the gradient that arrives at it.
struct GradientSeed {
  Value* output;
  Value* gradient;
};

struct BackwardPass {
  /// One for each source; null where no output depends on it.
  std::vector<Value*> gradients;
  std::set<const lang::Definition*> used;
};

/// Adds the nodes that take the seeds back to `sources`, which are inputs of the builder's inferred
/// graph. Each node gets the first of `derivatives` that fits it, or else gives way to its body.
/// Unread nodes may be left. Throws a DiagnosticError for a fault in a block, and a plain Error for
/// ops that have no derivative.
BackwardPass build_backward_pass(Builder& builder,
                                 std::span<const lang::Definition* const> derivatives,
                                 std::span<Value* const> sources,
                                 std::span<const GradientSeed> seeds);

}  // namespace rw::rewrite
