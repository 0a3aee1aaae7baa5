#pragma once

// Kernels that treat each row of the last axis on its own.

#include <span>

#include "kernels/cpu/simd.h"
#include "kernels/cpu/sizes.h"
#include "kernels/cpu/thread_pool.h"

namespace rw::cpu {

/// An operand's rows, with strides along the axes before the last. With `indices`, which count from
/// the end if negative, the strides lead to an index, and that names a row of `data`.
struct RowSource {
  const void* data = nullptr;
  Strides strides{};
  Element element = Element::F32;
  const int64_t* indices = nullptr;
  int64_t table_rows = 0;
};

/// LayerNorm or RMSNorm of the sum of some terms.
struct Norm {
  Extents rows;
  int64_t width = 0;
  /// At least one. The first two may share their memory with `y` or `sum`.
  std::span<const RowSource> terms;
  const float *gamma = nullptr, *beta = nullptr;
  float epsilon = 0;
  /// False for RMSNorm.
  bool centered = true;
  float* y = nullptr;
  /// Null if nobody wants it.
  float* sum = nullptr;
};

/// Indices must be in range.
void run(const Norm& norm, ThreadPool& pool);

/// Rotary embedding of the first `rotary_width` columns, an even number, of dense rows.
struct Rotary {
  Extents rows;
  int64_t width = 0, rotary_width = 0;
  const float* x = nullptr;
  Strided<const float> cos, sin;
  bool interleaved = false;
  float* y = nullptr;
};

void run(const Rotary& rotary, ThreadPool& pool);

/// `y` may be `x`.
void softmax_rows(const float* x, float* y, int64_t rows, int64_t width, ThreadPool& pool);
void mean_rows(const float* x, float* y, int64_t rows, int64_t width, ThreadPool& pool);
/// The sum of the rows of each of `batch` matrices, over `divisor`.
void sum_columns(const float* x, float* y, int64_t batch, int64_t rows, int64_t width,
                 float divisor, ThreadPool& pool);
inline void mean_columns(const float* x, float* y, int64_t batch, int64_t rows, int64_t width,
                         ThreadPool& pool) {
  sum_columns(x, y, batch, rows, width, static_cast<float>(rows), pool);
}

}  // namespace rw::cpu
