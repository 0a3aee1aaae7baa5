#pragma once

// Decides whether one rule takes every match of another.

#include "engine/lang/ast.h"
#include "engine/ops/evaluator.h"
#include "engine/ops/op_set.h"

namespace rw::explain {

/// Whether `first` takes the nodes of every match of `second` before `second` has its turn.
/// `is_earlier` is their order in the source. In doubt the answer is no.
bool shadows(const lang::Definition& first, const lang::Definition& second, bool is_earlier,
             const OpSet& ops, const Evaluator& evaluator);

}  // namespace rw::explain
