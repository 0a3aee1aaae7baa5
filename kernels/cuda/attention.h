#pragma once

// Attention on the device.

#include "kernels/cuda/stream.h"

namespace rw::cuda {

/// The core of `rw.Attention`, with an online softmax and no memory for scores.
struct Attention {
  Element element = Element::F32;
  int batch = 0, heads = 0, kv_heads = 0, queries = 0, keys = 0, key_size = 0, value_size = 0;
  /// Along `[batch, head, row, column]`, with dense rows.
  Operand q, k, v, y;
  /// Along `[batch, head, query, key]`. Any may be absent.
  Operand bias, keep, mask;
  float scale = 1;
  /// It is rounded to `element`.
  float fill = 0;
  bool causal = false, replace = false, zero_nan = false;
};

/// For any float type and head size.
void run_tiled(const Attention& attention, const Stream& stream);

/// Whether the type has 16 bits, and rows have up to 128 elements in aligned groups of 8.
bool fits_tensor_cores(const Attention& attention);
void run_on_tensor_cores(const Attention& attention, const Stream& stream);

}  // namespace rw::cuda
