#pragma once

// Products with weights that stay at 4 or 8 bits in device memory.

#include "kernels/cuda/stream.h"

namespace rw::cuda {

/// `y = x w`, for dense rows. A weight is `(level - zero) * scale`.
struct WeightOnlyProduct {
  Element element = Element::F32;
  int rows = 0, depth = 0, columns = 0;
  /// 4 or 8. A block is a multiple of 8 rows, or holds them all.
  int bits = 4, block_size = 0;
  /// Each column's levels fill whole words, lowest bits first.
  const unsigned* levels = nullptr;
  /// `[columns, blocks]`. Without zero points, each is `default_zero`.
  const float *scales = nullptr, *zeros = nullptr;
  float default_zero = 0;
  /// Each block of a row is first rounded to 127 steps of its largest magnitude.
  bool rounds_rows = false;
  const void* x = nullptr;
  void* y = nullptr;
};

size_t scratch_bytes(const WeightOnlyProduct& product);
/// A few rows unpack the weights in registers. More share a copy in floats, and go to cuBLASLt.
void run(WeightOnlyProduct product, void* scratch, const Stream& stream);

}  // namespace rw::cuda
