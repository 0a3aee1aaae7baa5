#pragma once

// Kernels that only move elements.

#include "kernels/cpu/sizes.h"
#include "kernels/cpu/thread_pool.h"

namespace rw::cpu {

/// Copies `x`, a dense tensor with its axes in another order, into a dense `y` of those extents.
void permute(const Extents& extents, const Strided<const float>& x, float* y, ThreadPool& pool);

/// Transposes each of `batch` dense matrices.
void transpose_each(const float* x, float* y, int64_t batch, int64_t rows, int64_t columns,
                    ThreadPool& pool);
void transpose_each(const uint8_t* x, uint8_t* y, int64_t batch, int64_t rows, int64_t columns,
                    ThreadPool& pool);

/// From each of `tables` tables of `rows` rows, the rows at `indices`. An index is in range, and
/// counts from the end if negative.
struct Gather {
  const std::byte* x = nullptr;
  int64_t tables = 1, rows = 0, row_bytes = 0;
  const int64_t* indices = nullptr;
  int64_t index_count = 0;
  std::byte* y = nullptr;
};

void run(const Gather& gather, ThreadPool& pool);

}  // namespace rw::cpu
