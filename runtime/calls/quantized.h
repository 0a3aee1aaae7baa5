#pragma once

// Quantized products; rules/ops/quantized.rw says what each part means. A node is decoded only if
// its weights are constants, and each of its scales and zero points has a size that fits.

#include "kernels/level_matrix.h"
#include "runtime/calls/window.h"

namespace rw::calls {

struct Quantization {
  size_t scale = kNoOperand, zero = kNoOperand;
};

/// `rw.QuantizedLinear` and `rw.QuantizedConv`, and ONNX's own products of 8-bit operands.
struct IntegerProduct {
  size_t x, w, bias, residual;
  Quantization of_x, of_w, of_y, of_residual, inner;
  int64_t columns = 0;
  bool gated = false;
  /// The scales of `x` are one for each row.
  bool has_row_scales = false;
  /// Its own attribute, and not `rw.activation`.
  Activation function;
  /// Empty for a fully connected layer.
  std::optional<Conv> conv;

  static std::optional<IntegerProduct> decode(const NodeInfo& node);
};

/// A matrix in host memory, until `bind` returns.
struct HostLevels {
  LevelMatrix matrix;
  /// What the matrix points at.
  std::vector<float> scales, real_zeros;
};

/// `rw.WeightOnlyLinear` with 4 or 8 bits, and MatMulNBits.
struct WeightOnly {
  size_t x, w, scales, zeros, bias, residual;
  /// Without its pointers.
  LevelMatrix layout;
  /// If not 0, each this many numbers of a row are rounded to i8.
  int64_t rounding_block = 0;
  bool gated = false;
  Activation function;

  static std::optional<WeightOnly> decode(const NodeInfo& node);
  HostLevels read(NodeInfo& node) const;
};

}  // namespace rw::calls
