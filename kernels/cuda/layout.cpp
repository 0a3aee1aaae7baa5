#include "kernels/cuda/layout.h"

#include <algorithm>
#include <cstdint>
#include <span>

namespace rw::cuda {

unsigned alignment_of(const void* data) {
  const uintptr_t bits = reinterpret_cast<uintptr_t>(data) | 256;
  return static_cast<unsigned>(bits & -bits);
}

unsigned rows_of(const Extents& extents) {
  unsigned rows = 1;
  for (int axis = 0; axis < extents.rank - 1; ++axis) rows *= extents.sizes[axis];
  return rows;
}

unsigned threads_for_row(unsigned width, unsigned per_thread) {
  return static_cast<unsigned>(
      std::min<Index>(round_up(divide_up(width, per_thread), kWarpSize), 1024));
}

void merge_axes(Extents& extents, Operand* operands, int count, bool keeps_rows) {
  const std::span<Operand> all(operands, count);
  int rank = 0;
  for (int axis = 0; axis < extents.rank; ++axis) {
    const unsigned size = extents.sizes[axis];
    const bool is_kept = keeps_rows && axis == extents.rank - 1;
    if (size == 1 && !is_kept) continue;
    const bool joins = rank > 0 && !is_kept && std::ranges::all_of(all, [&](const Operand& one) {
                         return one.strides[rank - 1] == one.strides[axis] * size;
                       });
    if (!joins) extents.sizes[rank++] = 1;
    extents.sizes[rank - 1] *= size;
    for (Operand& operand : all) operand.strides[rank - 1] = operand.strides[axis];
  }
  extents.rank = std::max(rank, 1);
}

}  // namespace rw::cuda
