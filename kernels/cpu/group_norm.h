#pragma once

// GroupNorm, and the activation after it, on images in either layout.

#include "kernels/cpu/simd.h"
#include "kernels/cpu/thread_pool.h"

namespace rw::cpu {

struct GroupNorm {
  /// All are at least 1, and `groups` divides `channels`.
  int64_t batch = 1, channels = 1, pixels = 1, groups = 1;
  bool channels_last = false;
  const float* x = nullptr;
  /// One for each channel; either may be null.
  const float *gamma = nullptr, *beta = nullptr;
  float epsilon = 0;
  Activation activation;
  /// May be `x`.
  float* y = nullptr;
};

/// Reads only the sizes and the layout.
size_t scratch_bytes(const GroupNorm& norm, int threads);
void run(const GroupNorm& norm, std::byte* scratch, ThreadPool& pool);

}  // namespace rw::cpu
