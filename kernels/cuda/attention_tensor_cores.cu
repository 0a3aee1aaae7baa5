// Attention in 16-bit types. Each of a block's four warps keeps 16 queries, their scores and their
// sums in registers. Values arrive while scores are computed, and the next keys while they are
// used.
//
// In a 16 x 8 fragment of sums, lane i holds columns 2 (i % 4) and the next, of rows i / 4 and
// i / 4 + 8. Two such fragments, narrowed, are the left factor of the next product. The keys
// of a step lie in shared memory in an order that makes a lane's columns two packs of neighbouring
// keys, whose masks are one access each.

#include <initializer_list>

#include "kernels/cuda/attention_tile.h"
#include "kernels/cuda/launch.h"

namespace rw::cuda {
namespace {

constexpr int kTensorCoreThreads = kAttentionTile / 16 * kWarpSize;

/// Of a step, the key that has this row of shared memory, and so this column of the scores.
__device__ int key_in_row(int row) { return (row & 33) | (row & 6) << 2 | (row & 24) >> 2; }

/// Keys or values in shared memory, with rows of up to `kSize` elements.
template <int kSize>
struct alignas(16) HeadTile {
  /// With zeros past `rows` and `width`.
  __device__ void start_load(const Operand& operand, Index start, int rows, int width) {
    constexpr int kGroups = kSize / 8, kRowsAtOnce = kTensorCoreThreads / kGroups;
    const int column = static_cast<int>(threadIdx.x) % kGroups * 8;
    const auto* first = static_cast<const unsigned short*>(operand.data) + start;
#pragma unroll
    for (int done = 0; done < kAttentionTile; done += kRowsAtOnce) {
      const int row = done + static_cast<int>(threadIdx.x) / kGroups;
      const int key = key_in_row(row);
      const bool is_read = key < rows && column < width;
      start_copy(&at[row][column], is_read ? first + key * operand.strides[2] + column : first,
                 is_read);
    }
  }

  /// Sixteen more bytes a row put the eight rows of a fragment in different banks.
  unsigned short at[kAttentionTile][kSize + 8];
};

template <bool kBf16, int kSize>
class WarpQueries {
 public:
  using Scores = float[kAttentionTile / 8][4];

  __device__ WarpQueries(const Attention& a, const QueryTile& tile)
      : a_(a),
        tile_(tile),
        lane_(static_cast<int>(threadIdx.x) % kWarpSize),
        query_(tile.first + static_cast<int>(threadIdx.x) / kWarpSize * 16 + lane_ / 4) {
#pragma unroll
    for (int i = 0; i < kSize / 4; ++i) {
      const int query = query_ + i % 2 * 8, column = i / 2 * 8 + lane_ % 4 * 2;
      q_[i / 4][i % 4] = query < a.queries && column < a.key_size
                             ? read_at<unsigned>(a.q.data, (tile.offset(a.q, query) + column) / 2)
                             : 0;
    }
  }

  __device__ bool outweighs_hidden() const {
    return tile_.outweighs_hidden(query_, softmax_[0].largest) &&
           tile_.outweighs_hidden(query_ + 8, softmax_[1].largest);
  }

  __device__ bool is_hidden(int first_key) const {
#pragma unroll 1
    for (int i = 0; i < 4; ++i) {
      const float largest = i < 2 ? softmax_[0].largest : softmax_[1].largest;
      if (!tile_.hides<kPack>(query_ + i / 2 * 8, first_key + pack_start(i % 2), largest))
        return false;
    }
    return true;
  }

  /// Whether any of the warp's last weights is not 0.
  __device__ bool has_weights() const {
    return across_lanes<Plus>(softmax_[0].latest + softmax_[1].latest) != 0;
  }

  __device__ void add_scores(Scores& scores, const HeadTile<kSize>& k) const {
#pragma unroll
    for (int depth = 0; depth < kSize; depth += 16) {
#pragma unroll
      for (int key = 0; key < kAttentionTile; key += 16) {
        unsigned right[4];
        load_fragments<false>(right, &k.at[key + lane_ / 16 * 8 + lane_ % 8][depth + (lane_ & 8)]);
        multiply_fragments<kBf16>(scores[key / 8], q_[depth / 16], right[0], right[1]);
        multiply_fragments<kBf16>(scores[key / 8 + 1], q_[depth / 16], right[2], right[3]);
      }
    }
  }

  __device__ void turn_into_weights(Scores& scores, int first_key) {
    constexpr int kCount = kAttentionTile / 4;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const auto score = [&](int i) -> float& { return scores[i / 2][2 * half + i % 2]; };
      tile_.scale_row<kCount>(score);
      if (!tile_.is_unmasked(first_key)) {
#pragma unroll
        for (int pack = 0; pack < kCount / kPack; ++pack) {
          tile_.mask_row<kPack>(query_ + 8 * half, first_key + pack_start(pack),
                                [&](int i) -> float& { return score(pack * kPack + i); });
        }
      }
      const float factor = softmax_[half].template step<kCount>(score);
#pragma unroll
      for (int i = 0; i < kSize / 4; ++i) sums_[i / 2][2 * half + i % 2] *= factor;
    }
  }

  __device__ void add_values(const Scores& weights, const HeadTile<kSize>& v) {
#pragma unroll
    for (int key = 0; key < kAttentionTile; key += 16) {
      unsigned left[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float(&part)[4] = weights[key / 8 + i / 2];
        left[i] = narrow_pair<kBf16>(part[i % 2 * 2], part[i % 2 * 2 + 1]);
      }
#pragma unroll
      for (int column = 0; column < kSize; column += 16) {
        unsigned right[4];
        load_fragments<true>(right, &v.at[key + lane_ % 16][column + lane_ / 16 * 8]);
        multiply_fragments<kBf16>(sums_[column / 8], left, right[0], right[1]);
        multiply_fragments<kBf16>(sums_[column / 8 + 1], left, right[2], right[3]);
      }
    }
  }

  __device__ void store_results() {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      softmax_[half].finish();
      if (query_ + 8 * half >= a_.queries) continue;
      if (a_.parts > 1) {
        store_partial(half);
        continue;
      }
      const Index start = tile_.offset(a_.y, query_ + 8 * half) / 2 + lane_ % 4;
#pragma unroll
      for (int column = 0; column < kSize; column += 8) {
        const auto result = [&](int i) {
          return softmax_[half].normalized(sums_[column / 8][2 * half + i], a_.zero_nan);
        };
        if (column < a_.value_size)
          write_at(a_.y.data, start + column / 2, narrow_pair<kBf16>(result(0), result(1)));
      }
    }
  }

 private:
  __device__ int pack_start(int pack) const { return (pack * 4 + lane_ % 4) * kPack; }

  __device__ void store_partial(int half) const {
    const Index start = tile_.partial_offset(query_ + 8 * half);
    if (lane_ % 4 == 0) softmax_[half].store(a_.partials, start + a_.value_size);
#pragma unroll
    for (int column = 0; column < kSize; column += 8) {
      const float(&sums)[4] = sums_[column / 8];
      if (column < a_.value_size)
        write_at(a_.partials, (start + column) / 2 + lane_ % 4,
                 Vector<float, 2>{{sums[2 * half], sums[2 * half + 1]}});
    }
  }

  const Attention& a_;
  const QueryTile& tile_;
  int lane_;
  /// The lane's other query is 8 further.
  int query_;
  unsigned q_[kSize / 16][4];
  float sums_[kSize / 8][4] = {};
  OnlineSoftmax<4> softmax_[2];
};

template <bool kBf16, int kSize>
__global__ void __launch_bounds__(kTensorCoreThreads, 1)
    attend_on_tensor_cores(const __grid_constant__ Attention a) {
  __shared__ HeadTile<kSize> k, v;
  const QueryTile tile(a, kBf16 ? Element::BF16 : Element::F16);
  const auto load_keys = [&](int step) {
    if (step >= tile.steps()) return;
    const int key = tile.key_at(step);
    k.start_load(a.k, tile.key_offset(a.k, key), a.keys - key, a.key_size);
  };
  load_keys(static_cast<int>(blockIdx.z));
  WarpQueries<kBf16, kSize> queries(a, tile);
#pragma unroll 1
  for (int step = static_cast<int>(blockIdx.z); step < tile.steps(); step += a.parts) {
    const int key = tile.key_at(step);
    const bool may_stop = tile.may_stop_at(key);
    const bool is_idle =
        may_stop ? queries.outweighs_hidden() : tile.has_masks() && queries.is_hidden(key);
    finish_copies();
    if (__syncthreads_and(is_idle)) {
      if (may_stop) break;
      load_keys(step + a.parts);
      continue;
    }
    v.start_load(a.v, tile.key_offset(a.v, key), a.keys - key, a.value_size);
    float scores[kAttentionTile / 8][4] = {};
    queries.add_scores(scores, k);
    finish_copies();
    __syncthreads();
    load_keys(step + a.parts);
    queries.turn_into_weights(scores, key);
    if (tile.is_unmasked(key) || queries.has_weights()) queries.add_values(scores, v);
  }
  queries.store_results();
}

}  // namespace

bool fits_tensor_cores(const Attention& a) {
  for (const Operand* operand : {&a.q, &a.k, &a.v, &a.y}) {
    const Index* strides = operand->strides;
    if (alignment_of(operand->data) < 16 || (strides[0] | strides[1] | strides[2]) % 8 != 0)
      return false;
  }
  return size_of(a.element) == 2 && (a.key_size | a.value_size) % 8 == 0 && a.key_size <= 128 &&
         a.value_size <= 128;
}

void run_on_tensor_cores(const Attention& a, const Stream& stream) {
  void (*const kernels[2][2])(Attention) = {
      {attend_on_tensor_cores<false, 64>, attend_on_tensor_cores<false, 128>},
      {attend_on_tensor_cores<true, 64>, attend_on_tensor_cores<true, 128>}};
  launch(kernels[a.element == Element::BF16][a.key_size > 64 || a.value_size > 64],
         dim3(attention_blocks(a), 1, a.parts), kTensorCoreThreads, stream, a);
}

}  // namespace rw::cuda
