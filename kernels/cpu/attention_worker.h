#pragma once

// One thread's share of attention.

#include <array>

#include "kernels/cpu/attention.h"
#include "kernels/cpu/sizes.h"

namespace rw::cpu {

/// Copies a row of queries or new keys, with the rotary embedding applied.
void copy_rotated(const Attention& attention, const Heads<const float>& x, int64_t batch,
                  int64_t head, int64_t row, float* out);

/// Computes a block of one head's queries, a tile of keys at a time, with a running softmax.
/// Its memory keeps the last key and value head in packed form for the next block.
class AttentionWorker {
 public:
  static int64_t block_rows(const Attention& attention);
  /// Whether keys and values are packed, which a few queries would not repay.
  static bool packs(const Attention& attention);
  /// What one part of the keys leaves for a head.
  static int64_t partial_floats(const Attention& a) { return a.queries * (a.value_size + 2); }
  static size_t scratch_bytes(const Attention& attention);
  /// Marks `memory` as holding no head.
  static void reset(std::byte* memory);

  /// `k` and `v` hold all keys and values, ready to use.
  AttentionWorker(const Attention& attention, const Heads<const float>& k,
                  const Heads<const float>& v, std::byte* memory);

  /// At most block_rows() queries.
  void attend(int64_t batch, int64_t head, int64_t first_query, int64_t end_query);
  /// For all of a head's queries, which are one block and do not pack: each part of the visible
  /// keys is summed by itself, and then the sums are merged.
  void attend_to_part(int64_t batch, int64_t head, int64_t part, int64_t parts, float* partial);
  void merge_parts(int64_t batch, int64_t head, int64_t parts, const float* partials);

 private:
  struct PackedHead {
    int64_t index;
    /// The largest magnitude among its keys; NaN if a key or a value is not finite.
    float key_bound;
  };
  struct KeyRange {
    int64_t begin, end;
  };

  void start(int64_t batch, int64_t head, int64_t first_query, int64_t end_query);
  int64_t value_stride(int64_t column) const;
  void pack_head();
  void load_queries();
  KeyRange visible_keys() const;
  double product_bound() const;
  bool vanishes(KeyRange hidden) const;
  void absorb(KeyRange keys);
  std::array<DistantRows, 4> rows_ahead() const;
  void stream_scores(int64_t first_key, int64_t count);
  void compute_scores(int64_t first_key, int64_t count);
  void add_values(int64_t first_key, int64_t count);
  void finish(KeyRange absorbed);
  void write_results() const;

  const Attention& a_;
  const Heads<const float>&k_, &v_;
  const Simd& table_;
  bool packs_;
  int64_t score_stride_, total_stride_;
  Scratch scratch_;
  PackedHead* packed_;
  float *packed_k_ = nullptr, *packed_v_ = nullptr;
  /// For each query: itself, scaled; a tile of scores; the running maximum and sum of weights; and
  /// the running sum of weighted values.
  float *queries_, *scores_, *maxima_, *sums_, *totals_;

  int64_t batch_ = 0, head_ = 0, kv_head_ = 0, first_ = 0, rows_ = 0;
  /// They are fetched during the first tile's products.
  std::array<DistantRows, 4> ahead_;
  bool started_ = false;
};

}  // namespace rw::cpu
