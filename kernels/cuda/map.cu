#include "kernels/cuda/arithmetic.h"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/layout.h"
#include "kernels/cuda/map.h"

namespace rw::cuda {
namespace {

struct MapArguments {
  Map map;
  unsigned rows;
};

__device__ bool is_nan(float x) { return x != x; }
__device__ bool is_nan(Index) { return false; }

/// Signed overflow is undefined, and ONNX's integers wrap.
template <class T, class Wrapping>
__device__ T combine(Map::Op op, T a, T b, T c) {
  const auto x = static_cast<Wrapping>(a), y = static_cast<Wrapping>(b);
  switch (op) {
    case Map::Sub: return static_cast<T>(x - y);
    case Map::Max: return a > b || is_nan(a) ? a : b;
    case Map::Min: return a < b || is_nan(a) ? a : b;
    case Map::Equal: return a == b;
    case Map::Unequal: return a != b;
    case Map::Less: return a < b;
    case Map::LessOrEqual: return a <= b;
    case Map::Not: return a == 0;
    case Map::Select: return a != 0 ? b : c;
    case Map::Sum: return static_cast<T>(x + y + static_cast<Wrapping>(c));
    default: return static_cast<T>(x * y);
  }
}

__global__ void __launch_bounds__(kBlockThreads)
    map_floats(const __grid_constant__ MapArguments arguments) {
  const Map& map = arguments.map;
  const PackPlace place(map.extents);
  if (place.row >= arguments.rows) return;
  const auto operand = [&](Map::Place which) {
    // Adding -0 changes no number, and adding 0 would change -0.
    if (!map.operands[which].data) return each(Pack{}, [](float) { return -0.0F; });
    return Row(map.extents, map.operands[which], place.row).load_pack(place.column);
  };
  Pack y = operand(Map::A);
  const Pack b = operand(Map::B), c = operand(Map::C);
  if (map.op == Map::Div) {
    y = each(y, b, [](float x, float divisor) { return x / divisor; });
  } else if (map.op != Map::GatedMul) {
#pragma unroll
    for (int i = 0; i < kPack; ++i)
      y.at[i] = combine<float, float>(map.op, y.at[i], b.at[i], c.at[i]);
  }
  y = activate(map.activation, y);
  if (map.op == Map::GatedMul) y = each(y, b, [](float gate, float up) { return gate * up; });
  Row(map.extents, map.operands[Map::Y], place.row).store_pack(place.column, y);
}

__global__ void __launch_bounds__(kBlockThreads)
    map_integers(const __grid_constant__ MapArguments arguments) {
  const Map& map = arguments.map;
  const int last = map.extents.rank - 1;
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned row = thread / map.extents.sizes[last], column = thread % map.extents.sizes[last];
  if (row >= arguments.rows) return;
  const auto offset = [&](const Operand& operand) {
    return row_offset(map.extents, operand, row) + column * operand.strides[last];
  };
  const auto value = [&](Map::Place which) {
    const Operand& operand = map.operands[which];
    return operand.data ? load_integer(operand.data, operand.element, offset(operand)) : 0;
  };
  const Operand& y = map.operands[Map::Y];
  store_integer(
      y.data, y.element, offset(y),
      combine<Index, unsigned long long>(map.op, value(Map::A), value(Map::B), value(Map::C)));
}

}  // namespace

void run(Map map, const Stream& stream) {
  merge_axes(map.extents, map.operands, Map::kOperands);
  bool has_integers = false;
  for (const Operand& operand : map.operands) has_integers |= is_whole_number(operand.element);
  const unsigned rows = rows_of(map.extents);
  const Index threads = has_integers ? Index{rows} * width_of(map.extents) : packs_of(map.extents);
  launch(has_integers ? map_integers : map_floats, blocks_for(threads), kBlockThreads, stream,
         MapArguments{map, rows});
}

}  // namespace rw::cuda
