#include "kernels/cuda/arithmetic.h"
#include "kernels/cuda/elements.h"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/layout.h"
#include "kernels/cuda/padded_product.h"
#include "kernels/cuda/weight_only.h"

namespace rw::cuda {
namespace {

constexpr int kMostUnpackingRows = 4;

__device__ int parts_of(int count, int size) { return (count - 1) / size + 1; }

/// One word of a column's levels, with its block's scale and zero point.
class LevelWord {
 public:
  __device__ LevelWord(const WeightOnlyProduct& p, Index column, int word)
      : bits_(p.bits),
        levels_(read_at<unsigned>(p.levels, column * parts_of(p.depth, 32 / p.bits) + word)) {
    const Index block =
        column * parts_of(p.depth, p.block_size) + word * (32 / p.bits) / p.block_size;
    scale_ = read_at<float>(p.scales, block);
    zero_ = p.zeros ? read_at<float>(p.zeros, block) : p.default_zero;
  }

  __device__ float operator[](int place) const {
    return (static_cast<float>(levels_ >> place * bits_ & ((1U << bits_) - 1)) - zero_) * scale_;
  }

 private:
  int bits_;
  unsigned levels_;
  float scale_, zero_;
};

__device__ Index place_in_grid() { return Index{blockIdx.x} * blockDim.x + threadIdx.x; }

/// A warp for each block of a row. It writes `y`, which has the shape of `x`.
__global__ void __launch_bounds__(kBlockThreads)
    round_blocks(const __grid_constant__ WeightOnlyProduct p) {
  const Index warp = place_in_grid() / kWarpSize, blocks = parts_of(p.depth, p.block_size);
  if (warp >= p.rows * blocks) return;
  const Index row = warp / blocks * p.depth, start = warp % blocks * p.block_size;
  const Index first = row + start + threadIdx.x % kWarpSize;
  const Index end = row + (start + p.block_size < p.depth ? start + p.block_size : p.depth);
  float largest = 0;
  for (Index at = first; at < end; at += kWarpSize)
    largest = maximum(largest, fabsf(load(p.x, p.element, at)));
  const float step = across_lanes<Larger>(largest) / 127;
  for (Index at = first; at < end; at += kWarpSize)
    store(p.y, p.element, at, rintf(load(p.x, p.element, at) / (step > 0 ? step : 1)) * step);
}

/// A warp for each element of the result. The warps of one column are neighbours.
__global__ void __launch_bounds__(kBlockThreads)
    multiply_levels(const __grid_constant__ WeightOnlyProduct p) {
  const Index warp = place_in_grid() / kWarpSize, row = warp % p.rows, column = warp / p.rows;
  if (column >= p.columns) return;
  const int run = 32 / p.bits, lane = static_cast<int>(threadIdx.x % kWarpSize);
  float sum = 0;
  for (int word = lane; word < parts_of(p.depth, run); word += kWarpSize) {
    const LevelWord weights(p, column, word);
    for (int i = 0; i < run && word * run + i < p.depth; ++i)
      sum += weights[i] * load(p.x, p.element, row * p.depth + word * run + i);
  }
  sum = across_lanes<Plus>(sum);
  if (lane == 0) store(p.y, p.element, row * p.columns + column, sum);
}

struct Expansion {
  WeightOnlyProduct product;
  /// With their padding.
  Index depth, columns;
};

/// Writes the weights as `y[columns, depth]`.
__global__ void __launch_bounds__(kBlockThreads)
    expand_levels(const __grid_constant__ Expansion expansion) {
  const WeightOnlyProduct& p = expansion.product;
  const Index at = place_in_grid(), column = at / expansion.depth;
  if (column >= expansion.columns) return;
  const int place = static_cast<int>(at % expansion.depth), run = 32 / p.bits;
  const bool is_padding = column >= p.columns || place >= p.depth;
  store(p.y, p.element, at, is_padding ? 0 : LevelWord(p, column, place / run)[place % run]);
}

Product expanded_product(const WeightOnlyProduct& p, void* weights) {
  Product product{p.element, 1, p.rows, p.depth, p.columns};
  product.x = {const_cast<void*>(p.x)};
  product.w = {weights, 0, true, true};
  product.y = {p.y};
  return product;
}

/// With room for the alignment of what follows.
Index rounded_elements(const WeightOnlyProduct& p) {
  return p.rounds_rows ? divide_up(Index{p.rows} * p.depth, 128) * 128 : 0;
}

Index expanded_elements(const WeightOnlyProduct& p) {
  const Product wide = padded(expanded_product(p, nullptr));
  return round_up(wide.columns * wide.depth, 128);
}

}  // namespace

size_t scratch_bytes(const WeightOnlyProduct& p) {
  const size_t rounded = rounded_elements(p) * size_of(p.element);
  if (p.rows <= kMostUnpackingRows) return rounded;
  return rounded + expanded_elements(p) * size_of(p.element) +
         scratch_bytes(expanded_product(p, nullptr));
}

void run(WeightOnlyProduct p, void* scratch, const Stream& stream) {
  const auto start = [&](void (*kernel)(WeightOnlyProduct), Index threads, void* result) {
    WeightOnlyProduct call = p;
    call.y = result;
    launch(kernel, blocks_for(threads), kBlockThreads, stream, call);
  };
  if (p.rounds_rows) {
    start(round_blocks, p.rows * divide_up(Index{p.depth}, p.block_size) * kWarpSize, scratch);
    p.x = scratch;
  }
  if (p.rows <= kMostUnpackingRows)
    return start(multiply_levels, Index{p.rows} * p.columns * kWarpSize, p.y);
  void* weights = advanced(scratch, p.element, rounded_elements(p));
  const Product product = expanded_product(p, weights), wide = padded(product);
  p.y = weights;
  launch(expand_levels, blocks_for(wide.columns * wide.depth), kBlockThreads, stream,
         Expansion{p, wide.depth, wide.columns});
  run_padded(product, advanced(weights, p.element, expanded_elements(p)), stream);
}

}  // namespace rw::cuda
