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

/// `softmax(hide(cap(scale q k) + bias) + mask) v`, where `hide` adds `fill` to the score of each
/// key that `keep`, `causal` or the window rules out, or puts it in the score's place.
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
  /// `cap(x)` is `softcap * tanh(x / softcap)`, or `x` if this is 0.
  float softcap = 0;
  /// A query sees at most this many keys before and after its `place`; any number if negative.
  int64_t behind = -1, ahead = -1;
  /// Later queries take this place too.
  int64_t last_place = INT64_MAX;
  /// Under `causal`, a query sees no key after its `place`.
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
  /// The queries are heads of the last token. Keys and values are read where they lie.
  bool streams = false;

  int64_t keys() const { return past_keys + new_keys; }
  /// The key that stands for the same token.
  int64_t place(int64_t query) const {
    return std::min(streams ? keys() - 1 : query + keys() - queries, last_place);
  }
  /// The keys that `causal` and the window leave to a query, which may be none.
  int64_t first_seen(int64_t query) const {
    return behind < 0 ? 0 : std::max<int64_t>(place(query) - behind, 0);
  }
  int64_t end_seen(int64_t query) const {
    if (!causal && ahead < 0) return keys();
    return std::clamp<int64_t>(place(query) + 1 + (causal ? 0 : ahead), 0, keys());
  }
  bool hides_by_place() const { return causal || behind >= 0 || ahead >= 0; }
  int64_t cache_rows() const { return room > 0 ? room : std::max(joined_rows, keys()); }
};

/// Reads only sizes. There is at least one key.
size_t scratch_bytes(const Attention& attention, int threads);
void run(const Attention& attention, std::byte* scratch, ThreadPool& pool);

}  // namespace rw::cpu
