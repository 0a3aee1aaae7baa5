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
  /// It is rounded to `element`, as masked scores are, unless `upcast`.
  float fill = 0;
  /// 0 for none.
  float softcap = 0;
  /// A query sees at most this many keys before and after its own; any number if negative.
  int behind = -1, ahead = -1;
  bool replace = false, zero_nan = false, upcast = false;
  /// With several, each block takes a part of the keys, and leaves `value_size` sums, the largest
  /// score and the total weight in `partials`: `[batch, head, query, part, value_size + 2]`.
  int parts = 1;
  float* partials = nullptr;
};

/// Few queries cannot fill a device, so a long cache is shared out too.
int key_parts(const Attention& attention);
/// Writes the result from the partials.
void merge_parts(const Attention& attention, const Stream& stream);

/// For any float type and head size.
void run_tiled(const Attention& attention, const Stream& stream);

/// Whether the type has 16 bits, and rows have up to 128 elements in aligned groups of 8.
bool fits_tensor_cores(const Attention& attention);
void run_on_tensor_cores(const Attention& attention, const Stream& stream);

}  // namespace rw::cuda
