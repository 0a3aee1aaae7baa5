#pragma once

// Strided copies and gathers on the device.

#include "kernels/cuda/stream.h"

namespace rw::cuda {

/// Copies elements from one set of strides to another, bit for bit. With indices it is a gather:
/// at each place it reads `index_count` neighbouring indices, which move it along the source.
struct Copy {
  enum Place : int { From, To, Indices, kOperands };
  struct IndexedAxis {
    Index size, stride;
  };

  Extents extents;
  Operand operands[kOperands];
  int index_count = 0;
  IndexedAxis indexed[kMaxAxes] = {};
};

void run(Copy copy, const Stream& stream);

}  // namespace rw::cuda
