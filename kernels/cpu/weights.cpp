#include "kernels/cpu/weights.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "kernels/cpu/sizes.h"
#include "kernels/cpu/weight_memory.h"

namespace rw::cpu {
namespace {

/// Packing goes through a buffer of this many rows of a panel.
constexpr int64_t kChunkRows = 64;
/// How much is packed between two calls of `Matrix::evict`.
constexpr int64_t kBandElements = 4 << 20;

bool fits_bf16(const Matrix& matrix) {
  const auto [lines, length] = matrix.transposed ? std::pair(matrix.columns, matrix.depth)
                                                 : std::pair(matrix.depth, matrix.columns);
  for (int64_t line = 0; line < lines; ++line) {
    const float* values = static_cast<const float*>(matrix.data) + line * matrix.stride;
    uint32_t bits = 0;
    for (int64_t i = 0; i < length; ++i) bits |= std::bit_cast<uint32_t>(values[i]);
    if (bits & 0xffff) return false;
  }
  return true;
}

/// Calls `write(panel, first_row, rows, buffer)` for each chunk of each panel, loaded as f32.
template <class Write>
void each_chunk(const Matrix& matrix, ThreadPool& pool, const Write& write) {
  const int64_t width = simd().panel_width;
  const int64_t panel_elements = width * std::max<int64_t>(matrix.depth, 1);
  const auto pack_panel = [&](int64_t panel) {
    alignas(64) float buffer[kChunkRows * kMaxPanelWidth];
    const int64_t columns = std::min(width, matrix.columns - panel * width);
    for (int64_t row = 0; row < matrix.depth; row += kChunkRows) {
      const int64_t rows = std::min(kChunkRows, matrix.depth - row);
      load_panel(matrix.part(row, rows, panel * width, columns), buffer);
      write(panel, row, rows, buffer);
    }
  };
  const int64_t panels = ceil_div(matrix.columns, width);
  const int64_t band = std::max<int64_t>(ceil_div(kBandElements, panel_elements), pool.size());
  for (int64_t first = 0; first < panels; first += band) {
    if (first > 0 && matrix.evict) {
      const void* last = matrix.part(matrix.depth - 1, 1, matrix.columns - 1, 1).data;
      matrix.evict(
          {static_cast<const std::byte*>(matrix.data), static_cast<const std::byte*>(last)});
    }
    pool.run_ranges(std::min(band, panels - first), 8 * kElementGrain / panel_elements,
                    [&](int64_t begin, int64_t end) {
                      for (int64_t panel = begin; panel < end; ++panel) pack_panel(first + panel);
                    });
  }
}

void write_bf16_pairs(const float* buffer, int64_t rows, int64_t width, uint32_t* pairs) {
  uint16_t halves[(kChunkRows + 1) * kMaxPanelWidth];
  simd().narrow(Element::BF16, buffer, halves, rows * width);
  std::fill_n(halves + rows * width, width, 0);
  for (int64_t row = 0; row < rows; row += 2, pairs += width) {
    const uint16_t* earlier = halves + row * width;
    for (int64_t i = 0; i < width; ++i) pairs[i] = earlier[i] | uint32_t{earlier[width + i]} << 16;
  }
}

/// Two different rows in rising order, as panels need them, for a column's position byte.
std::pair<int, int> order_places(uint8_t position, float& first, float& second) {
  const int first_row = position % 4;
  int second_row = position / 4;
  if (second_row == first_row || second_row > 3) {
    second = 0;
    second_row = (first_row + 1) % 4;
  }
  if (first_row < second_row) return {first_row, second_row};
  std::swap(first, second);
  return {second_row, first_row};
}

}  // namespace

Matrix Matrix::part(int64_t first_row, int64_t rows, int64_t first_column, int64_t width) const {
  const int64_t offset =
      transposed ? first_column * stride + first_row : first_row * stride + first_column;
  const void* start = static_cast<const std::byte*>(data) + offset * element_bytes(element);
  return {start, rows, width, stride, transposed, element, evict};
}

void load_panel(const Matrix& matrix, float* panel) {
  const Simd& table = simd();
  const int64_t width = table.panel_width;
  if (matrix.columns < width) std::fill_n(panel, matrix.depth * width, 0.0F);
  if (!matrix.transposed) {
    const auto* row = static_cast<const std::byte*>(matrix.data);
    const int64_t row_bytes = matrix.stride * element_bytes(matrix.element);
    for (int64_t i = 0; i < matrix.depth; ++i) {
      table.widen(matrix.element, row + i * row_bytes, panel + i * width, matrix.columns);
    }
  } else if (matrix.element == Element::F32) {
    table.transpose(static_cast<const float*>(matrix.data), matrix.stride, matrix.columns,
                    matrix.depth, panel, width);
  } else {
    alignas(64) float wide[kMaxPanelWidth * kChunkRows];
    for (int64_t row = 0; row < matrix.depth; row += kChunkRows) {
      const int64_t rows = std::min(kChunkRows, matrix.depth - row);
      for (int64_t i = 0; i < matrix.columns; ++i) {
        table.widen(matrix.element, matrix.part(row, rows, i, 1).data, wide + i * kChunkRows, rows);
      }
      table.transpose(wide, kChunkRows, matrix.columns, rows, panel + row * width, width);
    }
  }
}

PackedWeights::PackedWeights(PanelFormat format, int64_t depth, int64_t columns)
    : format_(format), depth_(depth), columns_(columns) {
  const Simd& table = simd();
  value_bytes_ = table.panel_width * (format == PanelFormat::F32 ? 4 : 2);
  if (format == PanelFormat::Sparse) {
    place_bytes_ = table.panel_width / table.lanes * 4 * ceil_div(table.lanes, 8);
  }
  places_start_ = round_up(depth, 2) * value_bytes_;
  panel_bytes_ = round_up(places_start_ + depth / 4 * place_bytes_, 64);
  // Highway may read eight bytes where it needs one mask.
  memory_ = allocate_weights(ceil_div(columns, table.panel_width) * panel_bytes_ + 8);
}

PanelFormat exact_format(const Matrix& matrix) {
  if (matrix.element == Element::F16) return PanelFormat::F16;
  return matrix.element == Element::BF16 || fits_bf16(matrix) ? PanelFormat::BF16
                                                              : PanelFormat::F32;
}

PackedWeights::PackedWeights(PanelFormat format, const Matrix& matrix, ThreadPool& pool)
    : PackedWeights(format, matrix.depth, matrix.columns) {
  const Simd& table = simd();
  each_chunk(matrix, pool, [&](int64_t panel, int64_t row, int64_t rows, const float* buffer) {
    auto* to = const_cast<std::byte*>(this->panel(panel, row).values);
    if (format == PanelFormat::BF16) {
      write_bf16_pairs(buffer, rows, table.panel_width, reinterpret_cast<uint32_t*>(to));
    } else {
      const Element element = format == PanelFormat::F16 ? Element::F16 : Element::F32;
      table.narrow(element, buffer, to, rows * table.panel_width);
    }
  });
}

PackedWeights::PackedWeights(const Matrix& values, const uint8_t* positions, ThreadPool& pool)
    : PackedWeights(PanelFormat::Sparse, 2 * values.depth, values.columns) {
  const int width = simd().panel_width;
  const int lanes = simd().lanes;
  const int64_t mask_bytes = ceil_div(lanes, 8);
  each_chunk(values, pool, [&](int64_t panel, int64_t row, int64_t rows, float* buffer) {
    const Panel to = this->panel(panel, 2 * row);
    auto* places = const_cast<uint8_t*>(to.places);
    std::fill_n(places, rows / 2 * place_bytes_, 0);
    const int64_t columns = std::min<int64_t>(width, values.columns - panel * width);
    for (int64_t group = 0; group < rows / 2; ++group, places += place_bytes_) {
      const uint8_t* position = positions + (row / 2 + group) * values.columns + panel * width;
      float* first = buffer + 2 * group * width;
      for (int i = 0; i < columns; ++i) {
        const auto [upper, lower] = order_places(position[i], first[i], first[width + i]);
        uint8_t* masks = places + i / lanes * 4 * mask_bytes + i % lanes / 8;
        masks[upper * mask_bytes] |= 1 << i % lanes % 8;
        masks[lower * mask_bytes] |= 1 << i % lanes % 8;
      }
    }
    std::memcpy(const_cast<std::byte*>(to.values), buffer, rows * width * sizeof(float));
  });
}

Panel PackedWeights::panel(int64_t index, int64_t first_row) const {
  return {format_, value_bytes(index, first_row, 0).data(),
          place_bytes(index, first_row, 0).data()};
}

std::span<const std::byte> PackedWeights::value_bytes(int64_t index, int64_t first_row,
                                                      int64_t rows) const {
  return {memory_.get() + index * panel_bytes_ + first_row * value_bytes_,
          static_cast<size_t>(rows * value_bytes_)};
}

std::span<const uint8_t> PackedWeights::place_bytes(int64_t index, int64_t first_row,
                                                    int64_t rows) const {
  const std::byte* places = memory_.get() + index * panel_bytes_ + places_start_;
  return {reinterpret_cast<const uint8_t*>(places) + first_row / 4 * place_bytes_,
          static_cast<size_t>(rows / 4 * place_bytes_)};
}

}  // namespace rw::cpu
