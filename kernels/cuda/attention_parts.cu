// Attention whose keys are split between blocks: how many parts, and their merging.

#include <algorithm>

#include "kernels/cuda/attention_tile.h"
#include "kernels/cuda/launch.h"

namespace rw::cuda {
namespace {

/// A block for each query, and a lane for every 32nd column.
__global__ void __launch_bounds__(kWarpSize) merge_partials(const __grid_constant__ Attention a) {
  const int row = static_cast<int>(blockIdx.x), width = a.value_size + 2;
  const auto partial = [&](int part, int column) {
    return read_at<float>(a.partials, (Index{row} * a.parts + part) * width + column);
  };
  OnlineSoftmax<1> softmax;
  for (int part = 0; part < a.parts; ++part)
    softmax.largest = fmaxf(softmax.largest, partial(part, a.value_size));
  const auto merged = [&](int column) {
    float sum = 0;
    for (int part = 0; part < a.parts; ++part) {
      const float own = partial(part, a.value_size);
      sum += partial(part, column) * (own == softmax.largest ? 1 : __expf(own - softmax.largest));
    }
    return sum;
  };
  softmax.total = merged(a.value_size + 1);
  const Index start = row / a.queries / a.heads * a.y.strides[0] +
                      row / a.queries % a.heads * a.y.strides[1] + row % a.queries * a.y.strides[2];
  for (int column = static_cast<int>(threadIdx.x); column < a.value_size; column += kWarpSize)
    store(a.y.data, a.element, start + column, softmax.normalized(merged(column), a.zero_nan));
}

}  // namespace

int key_parts(const Attention& a) {
  // Two blocks for each multiprocessor of a large device. The count does not depend on the device,
  // and so neither does the rounding.
  constexpr int kEnoughBlocks = 256, kPartKeys = 4 * kAttentionTile, kMostParts = 32;
  if (a.queries > kAttentionTile) return 1;
  const int seen = a.behind < 0 ? a.keys : std::min(a.keys, a.behind);
  return std::clamp(std::min(seen / kPartKeys, kEnoughBlocks / std::max(a.batch * a.heads, 1)), 1,
                    kMostParts);
}

void merge_parts(const Attention& a, const Stream& stream) {
  launch(merge_partials, a.batch * a.heads * a.queries, kWarpSize, stream, a);
}

}  // namespace rw::cuda
