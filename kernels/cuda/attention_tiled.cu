// Attention in f32 arithmetic. A block is 16 x 16 threads, and each holds 4 x 4 scores.

#include "kernels/cuda/attention_tile.h"
#include "kernels/cuda/launch.h"

namespace rw::cuda {
namespace {

constexpr int kQuad = 4;
using Quad = Vector<float, kQuad>;
constexpr int kSide = kAttentionTile / kQuad;
/// A block computes this many tiles of the result's columns; wider heads take more blocks.
constexpr int kValueTiles = 2;
/// One more pack a row spreads a column over the banks.
using SharedTile = Quad[kAttentionTile][kSide + 1];

/// Fills the tile from `first_column` on, with zeros past `rows` and `width`. Under `spreads`, four
/// neighbouring rows go `kSide` apart.
__device__ void load_tile(SharedTile& tile, const Operand& operand, Index start, int rows,
                          int first_column, int width, bool spreads = false) {
  const int pack = static_cast<int>(threadIdx.x) % kSide;
#pragma unroll 1
  for (int row = static_cast<int>(threadIdx.x) / kSide; row < kAttentionTile; row += kSide) {
    const int column = first_column + pack * kQuad;
    const Row source(operand.data, operand.element, start + row * operand.strides[2], 1, width);
    tile[spreads ? row % kQuad * kSide + row / kQuad : row][pack] =
        row < rows && column < width ? source.load_pack<kQuad>(column) : Quad{};
  }
}

/// The thread's keys are neighbours, so that their masks are one access, and are spread in `k`.
__device__ void add_scores(float (&scores)[kQuad][kQuad], const SharedTile& q, const SharedTile& k,
                           int depth) {
  const unsigned row = threadIdx.x / kSide * kQuad, key = threadIdx.x % kSide;
#pragma unroll 1
  for (int pack = 0; pack < kSide && pack * kQuad < depth; ++pack) {
#pragma unroll
    for (int j = 0; j < kQuad; ++j) {
      const Quad right = k[key + j * kSide][pack];
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        const Quad left = q[row + i][pack];
#pragma unroll
        for (int d = 0; d < kQuad; ++d) scores[i][j] += left.at[d] * right.at[d];
      }
    }
  }
}

__device__ void add_values(Quad (&sums)[kQuad], const SharedTile& weights, const SharedTile& v,
                           int keys) {
  const unsigned row = threadIdx.x / kSide * kQuad, column = threadIdx.x % kSide;
#pragma unroll 1
  for (int pack = 0; pack < kSide && pack * kQuad < keys; ++pack) {
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      const Quad left = weights[row + i][pack];
#pragma unroll
      for (int key = 0; key < kQuad; ++key) {
        sums[i] = each(sums[i], v[pack * kQuad + key][column],
                       [=](float sum, float value) { return sum + left.at[key] * value; });
      }
    }
  }
}

__global__ void __launch_bounds__(kSide* kSide, 1)
    attend_tiled(const __grid_constant__ Attention a) {
  // Queries and keys, and later in each step weights and values.
  __shared__ SharedTile left, right;
  const QueryTile tile(a, a.element);
  const int row = static_cast<int>(threadIdx.x) / kSide * kQuad;
  const int lane = static_cast<int>(threadIdx.x) % kSide;
  const int first_column = static_cast<int>(blockIdx.y) * kValueTiles * kAttentionTile;
  OnlineSoftmax<kSide> softmax[kQuad];
  Quad sums[kValueTiles][kQuad] = {};

  for (int step = static_cast<int>(blockIdx.z); step < tile.steps(); step += a.parts) {
    const int first_key = tile.key_at(step);
    const int own_key = first_key + lane * kQuad;
    if (tile.may_stop_at(first_key)) {
      bool is_done = true;
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        is_done = is_done && tile.outweighs_hidden(tile.first + row + i, softmax[i].largest);
      }
      if (__syncthreads_and(is_done)) break;
    } else if (tile.has_masks()) {
      bool is_hidden = true;
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        is_hidden =
            is_hidden && tile.hides<kQuad>(tile.first + row + i, own_key, softmax[i].largest);
      }
      if (__syncthreads_and(is_hidden)) continue;
    }
    const int keys = a.keys - first_key;
    float scores[kQuad][kQuad] = {};
    for (int depth = 0; depth < a.key_size; depth += kAttentionTile) {
      load_tile(left, a.q, tile.offset(a.q, tile.first), a.queries - tile.first, depth, a.key_size);
      load_tile(right, a.k, tile.key_offset(a.k, first_key), keys, depth, a.key_size, true);
      __syncthreads();
      add_scores(scores, left, right, a.key_size - depth);
      __syncthreads();
    }
    float weight = 0;
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      const auto score = [&](int j) -> float& { return scores[i][j]; };
      tile.scale_row<kQuad>(score);
      if (!tile.is_unmasked(first_key)) tile.mask_row<kQuad>(tile.first + row + i, own_key, score);
      const float factor = softmax[i].step<kQuad>(score);
#pragma unroll
      for (auto& part : sums) part[i] = each(part[i], [=](float sum) { return sum * factor; });
      left[row + i][lane] = {{score(0), score(1), score(2), score(3)}};
      weight += softmax[i].latest;
    }
    if (!tile.is_unmasked(first_key) && __syncthreads_and(weight == 0)) continue;
#pragma unroll
    for (int part = 0; part < kValueTiles; ++part) {
      const int column = first_column + part * kAttentionTile;
      if (column >= a.value_size) break;
      load_tile(right, a.v, tile.key_offset(a.v, first_key), keys, column, a.value_size);
      __syncthreads();
      add_values(sums[part], left, right, keys);
      __syncthreads();
    }
  }

#pragma unroll
  for (int i = 0; i < kQuad; ++i) {
    softmax[i].finish();
    const int query = tile.first + row + i;
    if (query >= a.queries) continue;
    const bool is_part = a.parts > 1;
    const Index start = is_part ? tile.partial_offset(query) : tile.offset(a.y, query);
    const Row y(is_part ? a.partials : a.y.data, is_part ? Element::F32 : a.element, start, 1,
                a.value_size);
    if (is_part && first_column + lane == 0) softmax[i].store(a.partials, start + a.value_size);
#pragma unroll
    for (int part = 0; part < kValueTiles; ++part) {
      y.store_pack(first_column + part * kAttentionTile + lane * kQuad,
                   each(sums[part][i], [&](float sum) {
                     return is_part ? sum : softmax[i].normalized(sum, a.zero_nan);
                   }));
    }
  }
}

}  // namespace

void run_tiled(const Attention& attention, const Stream& stream) {
  const auto strips =
      static_cast<unsigned>(divide_up(attention.value_size, kValueTiles * kAttentionTile));
  launch(attend_tiled, dim3(attention_blocks(attention), strips, attention.parts), kSide * kSide,
         stream, attention);
}

}  // namespace rw::cuda
