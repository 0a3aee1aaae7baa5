#include "kernels/cpu/quantized/epilogue.h"

#include <cstring>

#include "kernels/cpu/simd.h"

namespace rw::cpu {
namespace {

/// A tile's share of what each column has, in whole panels. What needs no change stays where it is.
class ColumnTerms {
 public:
  ColumnTerms(const Epilogue& e, int64_t first, int64_t count, const TileSums& sums)
      : head{.columns = round_up(count, kLevelPanel),
             .sums = sums.data,
             .sums_stride = sums.stride},
        count_(count) {
    if (sums.column_sums) set_offsets(e.level_bias ? e.level_bias + first : nullptr, sums);
    if (e.w_scales) {
      simd().binary(BinaryOp::Mul, e.w_scales + first * e.w_scale_step, e.w_scale_step, &e.x_scale,
                    0, scales_, count);
      std::fill(scales_ + count, scales_ + head.columns, 0);
      head.scales = scales_;
    }
    const bool has_late_bias = e.level_bias && !sums.column_sums;
    if (e.bias && !has_late_bias && count == head.columns) {
      head.bias = e.bias + first;
    } else if (e.bias || has_late_bias) {
      head.bias = padded_copy(e.bias ? e.bias + first : nullptr, bias_);
      for (int64_t i = 0; i < count && has_late_bias && e.w_scales; ++i)
        bias_[i] += static_cast<float>(e.level_bias[first + i]) * scales_[i];
    }
  }

  /// The steps up to the bias.
  TileFinish head;

 private:
  template <class T>
  T* padded_copy(const T* from, T* to) const {
    std::fill(from ? std::copy_n(from, count_, to) : to, to + head.columns, 0);
    return to;
  }

  void set_offsets(const int32_t* level_bias, const TileSums& sums) {
    if (level_bias && sums.zero == 0 && count_ == head.columns) {
      head.offsets = level_bias;
      return;
    }
    head.offsets = padded_copy(level_bias, offsets_);
    const auto zero = static_cast<uint32_t>(sums.zero);
    for (int64_t panel = 0; panel < head.columns && zero != 0; panel += kLevelPanel) {
      // A loop of a fixed length over a copy becomes vector code.
      uint32_t columns[kLevelPanel];
      std::memcpy(columns, sums.column_sums + panel, sizeof columns);
      int32_t* offsets = offsets_ + panel;
      for (int64_t i = 0; i < kLevelPanel; ++i)
        offsets[i] = static_cast<int32_t>(offsets[i] - zero * columns[i]);
    }
  }

  int64_t count_;
  alignas(64) int32_t offsets_[kSumColumns];
  alignas(64) float scales_[kSumColumns], bias_[kSumColumns];
};

void copy_rows(const void* from, int64_t from_bytes, void* to, int64_t to_bytes, int64_t rows,
               int64_t bytes) {
  for (int64_t row = 0; row < rows; ++row) {
    std::memcpy(static_cast<std::byte*>(to) + row * to_bytes,
                static_cast<const std::byte*>(from) + row * from_bytes, bytes);
  }
}

void write_bare_sums(const Epilogue& e, const TilePlace& place, const TileSums& sums,
                     const int32_t* offsets) {
  for (int64_t row = 0; row < place.rows; ++row) {
    const auto* from = static_cast<const uint32_t*>(sums.data) + row * sums.stride;
    auto* to =
        static_cast<uint32_t*>(e.y) + (place.first_row + row) * e.y_stride + place.first_column;
    for (int64_t i = 0; i < place.columns; ++i) to[i] = from[i] + offsets[i];
  }
}

/// Runs the tile's steps into `buffer`, and activates that.
void activate_into(TileFinish tile, const Activation& activation, float* buffer) {
  tile.y = buffer;
  quantized_loops().finish(tile);
  if (tile.columns == kSumColumns)
    return simd().activate(activation, buffer, buffer, tile.rows * kSumColumns);
  for (float* row = buffer; row < buffer + tile.rows * kSumColumns; row += kSumColumns)
    simd().activate(activation, row, row, tile.columns);
}

}  // namespace

void prefetch_epilogue(const Epilogue& e, const TilePlace& place, int64_t first_weight) {
  for (int64_t i = first_weight; i < first_weight + place.columns; i += kLevelPanel) {
    if (e.w_scales) __builtin_prefetch(e.w_scales + i * e.w_scale_step);
    if (e.level_bias) __builtin_prefetch(e.level_bias + i);
    if (e.bias) __builtin_prefetch(e.bias + i);
  }
}

void open_gate(const Epilogue& e, const TilePlace& place, const TileSums& sums) {
  ColumnTerms terms(e, place.first_column, place.columns, sums);
  terms.head.rows = place.rows;
  if (e.row_scales) terms.head.row_scales = e.row_scales + place.first_row;
  activate_into(terms.head, e.activation, static_cast<float*>(sums.data));
}

void finish_tile(const Epilogue& e, const TilePlace& place, int64_t first_weight,
                 const TileSums& sums, const float* gate) {
  const ColumnTerms terms(e, first_weight, place.columns, sums);
  if (e.y_levels.storage == Storage::I32)
    return write_bare_sums(e, place, sums, terms.head.offsets);
  TileFinish tile = terms.head;
  tile.rows = place.rows;
  if (e.row_scales) tile.row_scales = e.row_scales + place.first_row;
  tile.gate = gate;
  tile.rounding = e.rounding;

  // The last panel may be wider than the operands, which then go through buffers.
  const bool is_ragged = tile.columns != place.columns;
  alignas(64) float padded[kSumRows * kSumColumns], buffer[kSumRows * kSumColumns];
  if (e.residual) {
    const int64_t size = e.residual_levels.bytes();
    tile.residual = static_cast<const std::byte*>(e.residual) +
                    (place.first_row * e.residual_stride + place.first_column) * size;
    tile.residual_stride = e.residual_stride;
    tile.residual_levels = e.residual_levels;
    if (is_ragged) {
      std::memset(padded, 0, place.rows * kSumColumns * size);
      copy_rows(tile.residual, e.residual_stride * size, padded, kSumColumns * size, place.rows,
                place.columns * size);
      tile.residual = padded;
      tile.residual_stride = kSumColumns;
    }
  }
  if (!gate && e.activation.kind == Activation::Clip) {
    tile.low = e.activation.alpha;
    tile.high = e.activation.beta;
  } else if (!gate && e.activation) {
    activate_into(tile, e.activation, buffer);
    tile = {.rows = tile.rows, .columns = tile.columns, .sums = buffer};
  }
  const int64_t size = e.y_levels.bytes();
  std::byte* y =
      static_cast<std::byte*>(e.y) + (place.first_row * e.y_stride + place.first_column) * size;
  tile.y = is_ragged ? static_cast<void*>(buffer) : y;
  tile.y_stride = is_ragged ? kSumColumns : e.y_stride;
  tile.y_levels = e.y_levels;
  quantized_loops().finish(tile);
  if (is_ragged)
    copy_rows(buffer, kSumColumns * size, y, e.y_stride * size, place.rows, place.columns * size);
}

}  // namespace rw::cpu
