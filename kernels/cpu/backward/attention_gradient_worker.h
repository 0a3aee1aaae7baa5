#pragma once

// One thread's share of attention's backward pass.

#include <utility>

#include "kernels/cpu/attention_scores.h"
#include "kernels/cpu/backward/attention_gradient.h"
#include "kernels/cpu/sizes.h"

namespace rw::cpu {

/// Takes a block of queries through the keys twice, a tile at a time. The first pass computes the
/// block's weights again, and the second uses them. The gradients of keys and values are summed
/// transposed, in panels, so that only the small block ever needs transposing.
class AttentionGradientWorker {
 public:
  static int64_t block_rows(const Attention& attention);
  /// The floats that the sums for one key head take: the keys', then the values'.
  static int64_t sum_floats(const Attention& attention);

  AttentionGradientWorker(const AttentionGradient& gradient, Scratch& scratch);

  /// Packs a key head, and clears `sums` for it.
  void start_head(int64_t batch, int64_t kv_head, float* sums);
  /// Writes the gradient of at most block_rows() queries, and adds to the sums.
  void run_block(int64_t head, int64_t first_query, int64_t end_query);
  /// Writes the gradients of a key head from its sums.
  static void write_head(const AttentionGradient& gradient, int64_t batch, int64_t kv_head,
                         const float* sums);

 private:
  struct Tile {
    int64_t first_key, keys;
    /// For each query: its weights, which are `exp(score - shift)`; that shift; and their sum.
    float *weights, *shifts, *sums;
  };

  Tile tile(int64_t index) const;
  std::pair<int64_t, int64_t> needed_tiles() const;
  void load_block();
  void multiply_keys(const float* rows, int64_t size, const float* packed, const Tile& tile,
                     float* out) const;
  void bend(float* products, int64_t count) const;
  ScoreTile scores_at(const Tile& tile, float* scores) const;
  void weigh(const Tile& tile);
  bool set_factors(const Tile& tile);
  void differentiate_scores(const Tile& tile);
  void differentiate_cap(const Tile& tile);
  void add_to_sums(const float* turned, int64_t size, const float* scores, const Tile& tile,
                   float* sums) const;
  void add_to_queries(const Tile& tile);

  const AttentionGradient& g_;
  const Attention& a_;
  const Simd& table_;
  int64_t width_, most_rows_, tile_keys_, score_stride_, query_stride_;
  /// The head's keys and values transposed, and its keys as they are.
  float *turned_k_, *turned_v_, *packed_k_;
  float *key_sums_ = nullptr, *value_sums_ = nullptr;
  /// The block's queries, scaled, and its results' gradients; and each of these transposed.
  float *queries_, *dy_, *turned_queries_, *turned_dy_;
  /// Every tile's weights, and one tile's gradients of scores.
  float *tiles_, *dscores_, *dq_;
  /// Under a soft cap, one tile's products of queries and keys.
  float* products_;
  /// For each query: its largest score, its sum of weights, the mean gradient of its weights, and
  /// what turns the weights of the tile at hand into probabilities.
  float *maxima_, *totals_, *means_, *factors_;
  int64_t batch_ = 0, head_ = 0, first_ = 0, rows_ = 0;
};

}  // namespace rw::cpu
