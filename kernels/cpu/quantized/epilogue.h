#pragma once

// What follows the sums of a quantized product, and how a product is cut into tiles for it.

#include <algorithm>

#include "kernels/activation.h"
#include "kernels/cpu/quantized/loops.h"
#include "kernels/cpu/sizes.h"
#include "kernels/cpu/thread_pool.h"

namespace rw::cpu {

/// `y = activation(round(scales * (sums + level_bias) + bias) + residual)`. Under a gate, the
/// first half of the columns is activated and multiplies the second. Null parts are left out.
struct Epilogue {
  /// The scales are `x_scale * row_scales[row] * w_scales[column * w_scale_step]`.
  float x_scale = 1;
  const float *row_scales = nullptr, *w_scales = nullptr;
  int64_t w_scale_step = 0;
  const int32_t* level_bias = nullptr;
  const float* bias = nullptr;
  Levels rounding;
  const void* residual = nullptr;
  /// 0 for one row that serves all.
  int64_t residual_stride = 0;
  Levels residual_levels;
  Activation activation;
  bool is_gated = false;
  /// I32 takes the bare sums.
  void* y = nullptr;
  int64_t y_stride = 0;
  Levels y_levels;
};

struct TilePlace {
  int64_t first_row, rows, first_column, columns;
  Turn turn;
};

/// A tile's sums, before their epilogue. They are overwritten, and read in whole panels.
struct TileSums {
  void* data;
  int64_t stride = kSumColumns;
  /// For i32 sums, each lacks `-zero` times that of its column's weights. Null for f32 sums.
  const int32_t* column_sums = nullptr;
  int32_t zero = 0;
};

/// The tile has at most `kSumRows` rows and `kSumColumns` columns. `first_weight` is its first
/// column among the scales and biases. `gate` is what `open_gate` gave.
void finish_tile(const Epilogue& epilogue, const TilePlace& place, int64_t first_weight,
                 const TileSums& sums, const float* gate = nullptr);
/// Asks for the columns' scales and biases, so that they come during the tile's products.
void prefetch_epilogue(const Epilogue& epilogue, const TilePlace& place, int64_t first_weight);
/// Leaves the activated gate in the place of its sums.
void open_gate(const Epilogue& epilogue, const TilePlace& place, const TileSums& sums);

/// Calls `visit(place, worker)` for each tile of a product whose rows are `row_bytes` each. The
/// rows go in bands that stay in the cache while all the columns pass.
template <class Visit>
void for_each_tile(int64_t rows, int64_t columns, int64_t row_bytes, ThreadPool& pool,
                   const Visit& visit) {
  constexpr int64_t kBandBytes = 192 << 10, kMostBandRows = 6 * kSumRows, kThreadWork = 1 << 16;
  const int64_t width = rows <= 4 ? kSumColumns / 2 : kSumColumns,
                across = ceil_div(columns, width);
  const int64_t bands = ceil_div(rows, std::clamp(kBandBytes / row_bytes, kSumRows, kMostBandRows));
  // The tiles share the units of rows evenly, and the last one also takes what is left over.
  const int64_t unit = quantized_loops().row_unit, units = std::max<int64_t>(rows / unit, 1);
  const int64_t down = ceil_div(ceil_div(ceil_div(rows, unit), bands), kSumRows / unit);
  const auto start = [&](int64_t tile) {
    return tile == bands * down ? rows : ceil_div(tile * units, bands * down) * unit;
  };
  const auto run = [&](int64_t index, int worker) {
    const int64_t tile = index / (across * down) * down + index % down;
    const int64_t row = std::min(start(tile), rows), end = std::min(start(tile + 1), rows),
                  column = index / down % across * width;
    if (row < end)
      visit(
          TilePlace{
              row, end - row, column, std::min(width, columns - column), {index % down, down}},
          worker);
  };
  if (rows * columns * row_bytes >= kThreadWork) return pool.run(bands * down * across, run);
  for (int64_t index = 0; index < bands * down * across; ++index) run(index, 0);
}

/// A tile of a product with its epilogue. `multiply(half, buffer)` gives the sums of the gate (0)
/// or of the rest (1); without a gate, only of half 0.
template <class Multiply>
void multiply_and_finish(const Epilogue& epilogue, const TilePlace& place, int64_t first_weight,
                         int64_t columns, const Multiply& multiply) {
  alignas(64) float sums[kSumRows * kSumColumns], gate[kSumRows * kSumColumns];
  prefetch_epilogue(epilogue, place, first_weight);
  if (!epilogue.is_gated) return finish_tile(epilogue, place, first_weight, multiply(0, sums));
  open_gate(epilogue, place, multiply(0, gate));
  finish_tile(epilogue, place, columns + first_weight, multiply(1, sums), gate);
}

}  // namespace rw::cpu
