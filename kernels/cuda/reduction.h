#pragma once

// Reductions, softmax and running sums on the device.

#include "kernels/cuda/stream.h"

namespace rw::cuda {

/// Work along the middle axis of a dense `x[outer, length, inner]`.
struct Reduction {
  enum Op : int {
    /// These give `y[outer, inner]`. Only Sum takes integers.
    Sum,
    Mean,
    Max,
    Min,
    /// These give the sizes of `x`. Only RunningSum takes integers.
    Softmax,
    RunningSum
  };

  Op op = Sum;
  Element element = Element::F32;
  unsigned outer = 1, length = 1, inner = 1;
  const void* x = nullptr;
  void* y = nullptr;
};

void run(const Reduction& reduction, const Stream& stream);

}  // namespace rw::cuda
