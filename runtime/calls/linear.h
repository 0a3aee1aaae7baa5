#pragma once

// Products with one matrix of weights: MatMul, Gemm and the `rw.*Linear` ops.

#include "runtime/calls/activation.h"

namespace rw::calls {

/// `activation(scale x w + bias + residual)`, for a `w` of rank 2 and not empty.
struct Linear {
  size_t x, w, bias = kNoOperand, residual = kNoOperand;
  /// For 2:4 weights, which are constants: `w` holds their values.
  size_t positions = kNoOperand;
  bool transposed = false;
  /// The first half of the columns is activated, and multiplies the second.
  bool gated = false;
  float scale = 1;
  Activation activation;

  bool is_sparse() const { return positions != kNoOperand; }
  static std::optional<Linear> decode(const NodeInfo& node);
};

}  // namespace rw::calls
