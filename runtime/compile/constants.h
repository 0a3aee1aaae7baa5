#pragma once

// Computes, at load, the nodes that read only constants.

#include "engine/ops/evaluator.h"
#include "engine/ops/op_set.h"

namespace rw::runtime {

/// Makes the node's results constants, if they can be computed now. Large ones stay recipes, so
/// that one that a kernel packs is in memory only meanwhile.
bool fold_in_place(const OpSet& ops, const Evaluator& evaluator, const Node& node);
/// Undoes `fold_in_place` throughout a graph.
void forget_folded(Graph& graph);

/// Lets the memory go that reading a constant took, if it is mapped from a file or was computed.
void evict(const Tensor& constant);

}  // namespace rw::runtime
