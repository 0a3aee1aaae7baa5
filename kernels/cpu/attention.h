#pragma once

// Tiled attention with an online softmax.

#include <algorithm>
#include <cmath>

#include "kernels/cpu/simd.h"
#include "kernels/cpu/thread_pool.h"

namespace rw::cpu {

/// A tensor `[batch, head, row, column]`; absent if `data` is null. A stride is 0 along an axis
/// that is broadcast. Columns are adjacent, except that a mask's may be broadcast.
template <class T>
struct Heads {
  T* data = nullptr;
  int64_t batch_stride = 0, head_stride = 0, row_stride = 0;
  bool broadcasts_columns = false;

  explicit operator bool() const { return data != nullptr; }
  T* row(int64_t batch, int64_t head, int64_t index) const {
    return data + batch * batch_stride + head * head_stride + index * row_stride;
  }
};

/// `softmax(hide(scale q k + bias) + mask) v`, where `hide` adds `fill` to the score of each key
/// that `keep` or `causal` rules out, or puts it in the score's place.
struct Attention {
  int64_t batch = 1, heads = 1, kv_heads = 1, queries = 0, new_keys = 0, past_keys = 0;
  int64_t key_size = 0, value_size = 0;
  Heads<const float> q, k, v, past_k, past_v;
  /// They rotate the first `rotary_width` columns of `q` and `k`; 0 for none.
  Heads<const float> cos, sin;
  int64_t rotary_width = 0;
  Heads<const float> bias, mask;
  /// Each byte is 0 or 1.
  Heads<const uint8_t> keep;
  float scale = 1, fill = -INFINITY;
  /// Under `causal`, query i sees key j when `j <= i + keys - queries`.
  bool causal = false, replace = false, interleaved = false;
  /// A row whose weights are NaN gives 0.
  bool zero_nan = false;
  /// Masked scores are rounded to this type, since a large `fill` there swallows the score.
  Element score_element = Element::F32;
  bool use_blas = false;

  Heads<float> y;
  /// `[batch, kv_heads, keys, size]` results for the past and new keys joined, and the
  /// values. Null if nobody wants them.
  float *joined_k = nullptr, *joined_v = nullptr;
  /// Whether they are wanted, which is known before they have a place.
  bool has_joined_k = false, has_joined_v = false;
  /// If they have more rows than `keys()`, how many. The rest are set to 0.
  int64_t joined_rows = 0;
  /// If not 0, their heads lie this many rows apart, and hold the past ones already.
  int64_t room = 0;
  /// Keys and values are read where they lie, however many queries there are.
  bool streams = false;

  int64_t keys() const { return past_keys + new_keys; }
  int64_t cache_rows() const { return room > 0 ? room : std::max(joined_rows, keys()); }
};

/// Reads only sizes. There is at least one key.
size_t scratch_bytes(const Attention& attention, int threads);
void run(const Attention& attention, std::byte* scratch, ThreadPool& pool);

}  // namespace rw::cpu
