#pragma once

// The backward pass of LayerNorm and RMSNorm.

#include <cstddef>

#include "kernels/cpu/thread_pool.h"

namespace rw::cpu {

/// Dense rows. The statistics are computed again.
struct NormGradient {
  int64_t rows = 0, width = 0;
  const float *dy = nullptr, *x = nullptr, *gamma = nullptr;
  float epsilon = 0;
  /// False for RMSNorm.
  bool centered = true;
  /// May be `dy` or `x`.
  float* dx = nullptr;
  /// Null if nobody wants them.
  float *dgamma = nullptr, *dbeta = nullptr;
};

size_t scratch_bytes(const NormGradient& norm);
void run(const NormGradient& norm, std::byte* scratch, ThreadPool& pool);

}  // namespace rw::cpu
