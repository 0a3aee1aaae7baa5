#pragma once

// The instructions of tile programs.

#include "kernels/cpu/tile/interpreter.h"

namespace rw::cpu {

/// A tile of f32 values. Along an axis on which it does not vary, it has size 1 and stride 0.
struct TileValue {
  static TileValue dense(const float* data, int64_t rows, int64_t columns) {
    return {data, rows, columns, rows > 1 ? columns : 0};
  }
  const float* row(int64_t index) const { return data + index * stride; }
  int64_t count() const { return rows * columns; }

  const float* data;
  int64_t rows, columns, stride;
};

/// The result of any op that has operands, written densely to `out`. `out` may be the memory of an
/// operand that has the result's size.
TileValue compute_tile(tile::Op op, std::span<const TileValue> operands, float* out);

void widen_tile_elements(TileElement element, const std::byte* from, float* to, int64_t count);
void narrow_tile_elements(TileElement element, const float* from, std::byte* to, int64_t count);

constexpr int64_t element_bytes(TileElement element) {
  return element == TileElement::F32 ? 4 : element == TileElement::Bool ? 1 : 2;
}

}  // namespace rw::cpu
