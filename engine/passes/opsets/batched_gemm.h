#pragma once

// From opset 29, Gemm's A may have any rank. Rules and kernels take a Gemm for a product of two
// matrices, so import writes the other ranks with MatMul.

#include "engine/ops/op_set.h"
#include "engine/passes/opsets/node_edit.h"

namespace rw::passes {

/// `ops`, with a Gemm that infers the result for any rank.
OpSet with_batched_gemm(OpSet ops);

/// Gives an inferred Gemm its form with MatMul. False, with nothing changed, if A is transposed
/// and its rank is unknown.
bool gemm_to_matmul(const NodeEdit& gemm);

}  // namespace rw::passes
