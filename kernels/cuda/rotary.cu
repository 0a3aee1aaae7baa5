#include "kernels/cuda/arithmetic.h"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/layout.h"
#include "kernels/cuda/rotary.h"

namespace rw::cuda {
namespace {

struct RotaryArguments {
  Rotary rotary;
  unsigned rows;
};

/// Each pair (a, b) as (-b, a), at the columns of the pack `own`.
__device__ Pack quarter_turn(const Rotary& rotary, const Row& x, unsigned column, Pack own) {
  if (rotary.interleaved) {
    Pack swapped;
#pragma unroll
    for (int i = 0; i < kPack; ++i) swapped.at[i] = i % 2 == 0 ? -own.at[i + 1] : own.at[i - 1];
    return swapped;
  }
  const unsigned half = rotary.width / 2;
  if (column >= half) return x.load_pack(column - half);
  Pack turned = each(x.load_pack(column + half), [](float b) { return -b; });
  if (column + kPack <= half) return turned;
  // The pack reaches into the second half, whose partners start the row.
  Pack start = x.load_pack(0);
#pragma unroll
  for (int i = 1; i < kPack; ++i) {
    if (column + i < half) continue;
    turned.at[i] = start.at[0];
    shift_in(start, 0);
  }
  return turned;
}

__global__ void __launch_bounds__(kBlockThreads)
    rotate_rows(const __grid_constant__ RotaryArguments arguments) {
  const Rotary& rotary = arguments.rotary;
  const PackPlace place(rotary.extents);
  if (place.row >= arguments.rows) return;
  const Row x(rotary.extents, rotary.operands[Rotary::X], place.row);
  Pack y = x.load_pack(place.column);
  if (place.column < rotary.width) {
    const auto table = [&](const Operand& operand) {
      return Row(operand.data, operand.element, row_offset(rotary.extents, operand, place.row), 1,
                 rotary.width)
          .load_pack(place.column);
    };
    const Pack cos = table(rotary.operands[Rotary::Cos]), sin = table(rotary.operands[Rotary::Sin]);
    const Pack turned = quarter_turn(rotary, x, place.column, y);
#pragma unroll
    for (int i = 0; i < kPack; ++i) {
      if (place.column + i < rotary.width) y.at[i] = y.at[i] * cos.at[i] + turned.at[i] * sin.at[i];
    }
  }
  Row(rotary.extents, rotary.operands[Rotary::Y], place.row).store_pack(place.column, y);
}

}  // namespace

void run(Rotary rotary, const Stream& stream) {
  merge_axes(rotary.extents, rotary.operands, Rotary::kOperands, true);
  if (packs_of(rotary.extents) == 0) return;
  launch(rotate_rows, blocks_for(packs_of(rotary.extents)), kBlockThreads, stream,
         RotaryArguments{rotary, rows_of(rotary.extents)});
}

}  // namespace rw::cuda
