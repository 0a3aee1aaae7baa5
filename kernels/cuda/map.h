#pragma once

// Elementwise ops on the device.

#include "kernels/cuda/stream.h"

namespace rw::cuda {

/// `y = activation(op(a, b, c))` at each place. With an i32 or i64 operand it computes in i64, and
/// has no Div, GatedMul or activation; otherwise in f32.
struct Map {
  enum Op : int {
    /// Of those operands that are present. Of one, it is a cast.
    Sum,
    Sub,
    Mul,
    Div,
    Max,
    Min,
    Equal,
    Unequal,
    Less,
    LessOrEqual,
    Not,
    /// `a ? b : c`.
    Select,
    /// `activation(a) * b`, and no activation after.
    GatedMul
  };
  enum Place : int { A, B, C, Y, kOperands };

  Op op = Sum;
  Activation activation;
  Extents extents;
  /// The result may be an operand that has its strides.
  Operand operands[kOperands];
};

void run(Map map, const Stream& stream);

}  // namespace rw::cuda
