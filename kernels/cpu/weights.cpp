#include "kernels/cpu/weights.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

#include "kernels/cpu/sizes.h"
#include "kernels/cpu/weight_memory.h"

namespace rw::cpu {
namespace {

/// Packing goes through a buffer of this many rows of a panel.
constexpr int64_t kChunkRows = 64;
/// How much is packed between two calls of `Matrix::evict`.
constexpr int64_t kBandElements = 4 << 20;

template <class Fits>
bool all_weights(const Matrix& matrix, const Fits& fits) {
  const auto [lines, length] = matrix.transposed ? std::pair(matrix.columns, matrix.depth)
                                                 : std::pair(matrix.depth, matrix.columns);
  for (int64_t line = 0; line < lines; ++line) {
    if (!fits(static_cast<const float*>(matrix.data) + line * matrix.stride, length)) return false;
  }
  return true;
}

bool fits_bf16(const float* values, int64_t count) {
  uint32_t bits = 0;
  for (int64_t i = 0; i < count; ++i) bits |= std::bit_cast<uint32_t>(values[i]);
  return (bits & 0xffff) == 0;
}

bool fits_f16(const float* values, int64_t count) {
  std::vector<uint16_t> narrow(count);
  std::vector<float> wide(count);
  simd().narrow(Element::F16, values, narrow.data(), count);
  simd().widen(Element::F16, narrow.data(), wide.data(), count);
  return std::equal(wide.begin(), wide.end(), values);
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

/// A position whose two rows differ. Where the second value has no row of its own, it becomes 0.
uint8_t distinct_position(uint8_t position, float& second) {
  const int first_row = position % 4;
  if (position / 4 != first_row && position / 4 < 4) return position;
  second = 0;
  return first_row + (first_row + 1) % 4 * 4;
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
      // The rows lie too far apart for the hardware to fetch them ahead.
      constexpr int64_t kRowsAhead = 12;
      const int64_t ahead = std::min(i + kRowsAhead, matrix.depth - 1) * row_bytes;
      for (int64_t byte = 0; byte < matrix.columns * element_bytes(matrix.element); byte += 64)
        __builtin_prefetch(row + ahead + byte, 0, 2);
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
  const int64_t width = simd().panel_width;
  const bool sparse = format == PanelFormat::Sparse;
  block_bytes_ = width * (sparse ? 4 * kSparseBlockVectors : format == PanelFormat::F32 ? 64 : 32);
  panel_bytes_ = round_up(round_up(depth, sparse ? 16 : 2) * block_bytes_ / 16, 64);
  memory_ = allocate_weights(ceil_div(columns, width) * panel_bytes_);
}

PanelFormat exact_format(const Matrix& matrix) {
  if (matrix.element == Element::F16) return PanelFormat::F16;
  if (matrix.element == Element::BF16 || all_weights(matrix, fits_bf16)) return PanelFormat::BF16;
  return all_weights(matrix, fits_f16) ? PanelFormat::F16 : PanelFormat::F32;
}

PackedWeights::PackedWeights(PanelFormat format, const Matrix& matrix, ThreadPool& pool)
    : PackedWeights(format, matrix.depth, matrix.columns) {
  each_chunk(matrix, pool, [&](auto... chunk) { write_rows(chunk...); });
}

void PackedWeights::set_panel(int64_t index, const Matrix& matrix) {
  ThreadPool serial(1);
  each_chunk(matrix, serial, [&](int64_t, auto... rows) { write_rows(index, rows...); });
}

void PackedWeights::write_rows(int64_t index, int64_t first_row, int64_t rows,
                               const float* buffer) {
  const Simd& table = simd();
  auto* to = const_cast<std::byte*>(panel(index, first_row).values);
  if (format_ == PanelFormat::BF16) {
    write_bf16_pairs(buffer, rows, table.panel_width, reinterpret_cast<uint32_t*>(to));
  } else {
    const Element element = format_ == PanelFormat::F16 ? Element::F16 : Element::F32;
    table.narrow(element, buffer, to, rows * table.panel_width);
  }
}

PackedWeights::PackedWeights(const Matrix& values, const uint8_t* positions, ThreadPool& pool)
    : PackedWeights(PanelFormat::Sparse, 2 * values.depth, values.columns) {
  const int width = simd().panel_width;
  each_chunk(values, pool, [&](int64_t panel, int64_t row, int64_t rows, float* buffer) {
    const int64_t columns = std::min<int64_t>(width, values.columns - panel * width);
    for (int64_t pair = 0; pair < rows / 2; ++pair) {
      const int64_t group = row / 2 + pair;
      auto* block = const_cast<std::byte*>(this->panel(panel, group / 4 * 16).values);
      if (group % 4 == 0) std::memset(block, 0, width * sizeof(float));
      const uint8_t* position = positions + group * values.columns + panel * width;
      float* first = buffer + 2 * pair * width;
      for (int i = 0; i < columns; ++i) {
        block[4 * i + group % 4] = std::byte{distinct_position(position[i], first[width + i])};
      }
      std::copy_n(first, 2 * width, reinterpret_cast<float*>(block) + (1 + group % 4 * 2) * width);
    }
  });
}

Panel PackedWeights::panel(int64_t index, int64_t first_row) const {
  return {format_, bytes(index, first_row, 0).data()};
}

std::span<const std::byte> PackedWeights::bytes(int64_t index, int64_t first_row,
                                                int64_t rows) const {
  return {memory_.get() + index * panel_bytes_ + first_row * block_bytes_ / 16,
          static_cast<size_t>(rows * block_bytes_ / 16)};
}

}  // namespace rw::cpu
