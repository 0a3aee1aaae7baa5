#include <initializer_list>

#include "kernels/cuda/elements.h"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/layout.h"
#include "kernels/cuda/movement.h"

namespace rw::cuda {
namespace {

/// The copy's strides count units.
struct CopyArguments {
  Copy copy;
  unsigned rows;
  int unit_bytes;
  IndexFault* fault;
};

template <class Unit>
__device__ void move_unit(const Copy& copy, Index from, Index to) {
  write_at(copy.operands[Copy::To].data, to, read_at<Unit>(copy.operands[Copy::From].data, from));
}

__global__ void __launch_bounds__(kBlockThreads)
    copy_units(const __grid_constant__ CopyArguments arguments) {
  const Copy& copy = arguments.copy;
  const int last = copy.extents.rank - 1;
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned row = thread / copy.extents.sizes[last];
  if (row >= arguments.rows) return;
  const auto offset = [&](Copy::Place place) {
    return row_offset(copy.extents, copy.operands[place], row) +
           thread % copy.extents.sizes[last] * copy.operands[place].strides[last];
  };
  Index from = offset(Copy::From);
  const Operand& indices = copy.operands[Copy::Indices];
#pragma unroll 1
  for (int i = 0; i < copy.index_count; ++i) {
    const Index index = load_integer(indices.data, indices.element, offset(Copy::Indices) + i);
    const Index place = checked_index(index, copy.indexed[i].size, arguments.fault);
    if (place < 0) return;
    from += place * copy.indexed[i].stride;
  }
  const Index to = offset(Copy::To);
  switch (arguments.unit_bytes) {
    case 1: return move_unit<unsigned char>(copy, from, to);
    case 2: return move_unit<unsigned short>(copy, from, to);
    case 4: return move_unit<unsigned>(copy, from, to);
    case 8: return move_unit<Vector<unsigned, 2>>(copy, from, to);
    default: return move_unit<Vector<unsigned, 4>>(copy, from, to);
  }
}

/// Makes each two neighbouring units one, if they are neighbours and aligned everywhere.
bool double_units(Copy& copy, unsigned unit_bytes) {
  const int last = copy.extents.rank - 1;
  Copy wide = copy;
  bool fits = copy.extents.sizes[last] % 2 == 0 && copy.operands[Copy::Indices].strides[last] == 0;
  const auto halve = [&](Index& stride) {
    fits = fits && stride % 2 == 0;
    stride /= 2;
  };
  for (const Copy::Place place : {Copy::From, Copy::To}) {
    Operand& operand = wide.operands[place];
    fits = fits && operand.strides[last] == 1 && alignment_of(operand.data) > unit_bytes;
    for (int axis = 0; axis < last; ++axis) halve(operand.strides[axis]);
  }
  for (int i = 0; i < copy.index_count; ++i) halve(wide.indexed[i].stride);
  wide.extents.sizes[last] /= 2;
  if (fits) copy = wide;
  return fits;
}

}  // namespace

void run(Copy copy, const Stream& stream) {
  merge_axes(copy.extents, copy.operands, Copy::kOperands);
  int unit_bytes = size_of(copy.operands[Copy::From].element);
  while (unit_bytes < 16 && double_units(copy, unit_bytes)) unit_bytes *= 2;
  const unsigned rows = rows_of(copy.extents);
  const Index count = Index{rows} * width_of(copy.extents);
  if (count == 0) return;
  launch(copy_units, blocks_for(count), kBlockThreads, stream,
         CopyArguments{copy, rows, unit_bytes, stream.fault});
}

}  // namespace rw::cuda
