#pragma once

// Device code that both attention kernels share.

#include "kernels/cuda/arithmetic.h"
#include "kernels/cuda/attention.h"
#include "kernels/cuda/layout.h"

namespace rw::cuda {

/// Queries of a block, and keys of a step.
constexpr int kAttentionTile = 64;
/// Skipping takes scores to be below this, and values to be finite.
constexpr float kScoreBound = 1e29F;
/// Below this, exp is 0 in f32.
constexpr float kUnderflow = -110;

inline unsigned attention_blocks(const Attention& a) {
  return static_cast<unsigned>(divide_up(a.queries, kAttentionTile) * a.batch * a.heads);
}

/// The queries that a block serves, and their masks.
class QueryTile {
 public:
  __device__ QueryTile(const Attention& a, Element element)
      : a_(a), element_(a.upcast ? Element::F32 : element), fill_(round_to(element_, a.fill)) {
    const int tiles = (a.queries + kAttentionTile - 1) / kAttentionTile;
    const int block = static_cast<int>(blockIdx.x);
    // Under a causal mask the last queries take longest, so they start first.
    first = (tiles - 1 - block % tiles) * kAttentionTile;
    head_ = block / tiles % a.heads;
    batch_ = block / tiles / a.heads;
  }

  /// The steps start at the window and wrap around, so that all hidden tiles come last. A block
  /// takes every `parts`-th.
  __device__ int steps() const { return (a_.keys + kAttentionTile - 1) / kAttentionTile; }
  __device__ int key_at(int step) const {
    const int oldest = a_.behind < 0 ? 0 : first + a_.keys - a_.queries - a_.behind;
    const int tile = step + (oldest > 0 ? oldest / kAttentionTile : 0);
    return (tile < steps() ? tile : tile - steps()) * kAttentionTile;
  }

  __device__ Index partial_offset(int query) const {
    const Index row = (Index{batch_} * a_.heads + head_) * a_.queries + query;
    return (row * a_.parts + blockIdx.z) * (a_.value_size + 2);
  }

  /// Scales and caps the products of one query.
  template <int kCount, class Score>
  __device__ void scale_row(Score score) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) score(i) *= a_.scale;
    if (a_.softcap == 0) return;
    const float inverse = 1 / a_.softcap;
#pragma unroll
    for (int i = 0; i < kCount; ++i) score(i) = a_.softcap * tanhf(score(i) * inverse);
  }

  __device__ Index offset(const Operand& operand, int query) const {
    return batch_ * operand.strides[0] + head_ * operand.strides[1] + query * operand.strides[2];
  }
  __device__ Index key_offset(const Operand& operand, int key) const {
    return batch_ * operand.strides[0] + head_ / (a_.heads / a_.kv_heads) * operand.strides[1] +
           key * operand.strides[2];
  }

  __device__ bool has_masks() const { return a_.bias.data || a_.keep.data || a_.mask.data; }

  /// Whether the step that starts at this key can leave its scores as they are.
  __device__ bool is_unmasked(int first_key) const {
    const int last_key = first_key + kAttentionTile - 1;
    return !has_masks() && last_key < a_.keys && !is_ahead(first, last_key) &&
           !is_behind(first + kAttentionTile - 1, first_key);
  }

  /// Whether the window hides this step from every query, with a fill so low that no hidden score
  /// can make up for it.
  __device__ bool may_stop_at(int key) const {
    return (is_ahead(first + kAttentionTile - 1, key) ||
            is_behind(first, key + kAttentionTile - 1)) &&
           (fill_ <= -1e30F || (a_.replace && !a_.mask.data && fill_ <= -1e3F));
  }
  /// Whether such keys weigh nothing beside this score. In a row that is all hidden, they count.
  __device__ bool outweighs_hidden(int query, float largest) const {
    return query >= a_.queries || largest > fill_ / 2;
  }

  /// Whether the masks give these keys a weight of exactly 0 beside the score `largest`, whatever
  /// their products are. Masking keeps the order of scores, so it is enough to mask a bound.
  template <int kCount>
  __device__ bool hides(int query, int key, float largest) const {
    if (query >= a_.queries) return true;
    float bounds[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) bounds[i] = a_.softcap == 0 ? kScoreBound : fabsf(a_.softcap);
    mask_row<kCount>(query, key, [&](int i) -> float& { return bounds[i]; });
    bool is_hidden = true;
#pragma unroll
    for (int i = 0; i < kCount; ++i)
      is_hidden &= bounds[i] == -infinity() || bounds[i] - largest < kUnderflow;
    return is_hidden;
  }

  /// Masks the scaled scores of one query. `score(i)` is that of the key `key + i`.
  template <int kCount, class Score>
  __device__ void mask_row(int query, int key, Score score) const {
    // Rows past the end read the last one's masks.
    const int row = query < a_.queries ? query : a_.queries - 1;
    const auto pack_of = [&](const Operand& operand, Element element) {
      return Row(operand.data, element, offset(operand, row), operand.strides[3], a_.keys)
          .load_pack<kCount>(key);
    };
    if (a_.bias.data) {
      const Vector<float, kCount> bias = pack_of(a_.bias, element_);
#pragma unroll
      for (int i = 0; i < kCount; ++i) score(i) += bias.at[i];
    }
    unsigned dropped = 0;
    if (a_.keep.data) {
      const Vector<float, kCount> keep = pack_of(a_.keep, Element::Bool);
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        if (keep.at[i] == 0) dropped |= 1U << i;
      }
    }
    // A sum with a large fill is rounded as in the op's body: that decides a row that is all
    // hidden.
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const float hidden = a_.replace ? fill_ : round_to(element_, score(i) + fill_);
      if ((dropped >> i & 1) != 0 || is_ahead(row, key + i) || is_behind(row, key + i))
        score(i) = hidden;
    }
    if (a_.mask.data) {
      const Vector<float, kCount> mask = pack_of(a_.mask, element_);
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        if (mask.at[i] != 0) score(i) = round_to(element_, score(i) + mask.at[i]);
      }
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (key + i >= a_.keys) score(i) = -infinity();
    }
  }

  int first;

 private:
  __device__ bool is_ahead(int query, int key) const {
    return a_.ahead >= 0 && key - (query + a_.keys - a_.queries) > a_.ahead;
  }
  __device__ bool is_behind(int query, int key) const {
    return a_.behind >= 0 && query + a_.keys - a_.queries - key > a_.behind;
  }

  const Attention& a_;
  /// Of the masks and the masked scores.
  Element element_;
  float fill_;
  int batch_, head_;
};

/// The softmax of a row that `kLanes` neighbouring lanes hold, a step at a time.
template <int kLanes>
struct OnlineSoftmax {
  /// Turns scores into weights, and gives the factor that earlier sums need.
  template <int kCount, class Score>
  __device__ float step(Score score) {
    float next = largest;
#pragma unroll
    for (int i = 0; i < kCount; ++i) next = fmaxf(next, score(i));
    next = across_lanes<Larger, kLanes>(next);
    const float shift = next == -infinity() ? 0 : next;
    const float factor = __expf(largest - shift);
    largest = next;
    latest = 0;
#pragma unroll
    for (int i = 0; i < kCount; ++i) latest += score(i) = __expf(score(i) - shift);
    total = total * factor + latest;
    return factor;
  }

  __device__ void finish() { total = across_lanes<Plus, kLanes>(total); }
  __device__ void store(float* partials, Index offset) const {
    write_at(partials, offset, largest);
    write_at(partials, offset + 1, total);
  }
  __device__ float normalized(float sum, bool zero_nan) const {
    return zero_nan && !(total > 0) ? 0 : sum * (1 / total);
  }

  float largest = -infinity();
  /// This lane's share, until `finish`.
  float total = 0;
  /// What the last step added to it.
  float latest = 0;
};

}  // namespace rw::cuda
