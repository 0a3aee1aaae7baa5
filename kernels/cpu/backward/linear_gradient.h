#pragma once

// The gradient of a layer's weights.

#include <cstddef>

#include "kernels/cpu/thread_pool.h"

namespace rw::cpu {

/// `dw: [inputs, outputs]` is the transpose of `x: [rows, inputs]` times `dy: [rows, outputs]`.
/// All are dense, and no size is 0.
struct LinearGradient {
  int64_t rows = 0, inputs = 0, outputs = 0;
  const float *x = nullptr, *dy = nullptr;
  float* dw = nullptr;
};

size_t scratch_bytes(const LinearGradient& product, int threads);
void run(const LinearGradient& product, std::byte* scratch, ThreadPool& pool);

}  // namespace rw::cpu
