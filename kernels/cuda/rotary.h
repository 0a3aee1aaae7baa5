#pragma once

// Rotary embedding on the device.

#include "kernels/cuda/stream.h"

namespace rw::cuda {

/// `rw.Rotary`: turns the first `width` columns of each row, and copies the others.
struct Rotary {
  enum Place : int { X, Cos, Sin, Y, kOperands };

  Extents extents;
  Operand operands[kOperands];
  /// Even.
  unsigned width = 0;
  bool interleaved = false;
};

void run(Rotary rotary, const Stream& stream);

}  // namespace rw::cuda
