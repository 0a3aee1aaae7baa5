#pragma once

// Packs weights into the panels that products read.

#include <memory>

#include "kernels/cpu/simd.h"
#include "kernels/cpu/thread_pool.h"

namespace rw::cpu {

/// The right operand of a product: `depth` rows and `columns` columns.
struct Matrix {
  const void* data = nullptr;
  int64_t depth = 0, columns = 0;
  /// From one row to the next in memory, where the rows are the columns if `transposed`.
  int64_t stride = 0;
  bool transposed = false;
  Element element = Element::F32;
  /// If set, packing a large matrix calls it now and then with the matrix's memory, so that pages
  /// of a mapped file need not all be present beside their copy.
  void (*evict)(std::span<const std::byte>) = nullptr;

  /// Its rows [first_row, first_row + rows), and likewise its columns.
  Matrix part(int64_t first_row, int64_t rows, int64_t first_column, int64_t width) const;
};

/// Copies a matrix of at most one panel's columns into f32 rows as wide as a panel, padded with 0.
void load_panel(const Matrix& matrix, float* panel);

/// The smallest dense format that loses nothing: f32 weights that came from 16 bits go back to it.
PanelFormat exact_format(const Matrix& matrix);

/// A matrix cut into panels of columns, each contiguous, in the order in which products read it.
class PackedWeights {
 public:
  PackedWeights(PanelFormat format, const Matrix& matrix, ThreadPool& pool);
  /// 2:4 weights. `values` has two rows and `positions` one for every four rows of the whole. A
  /// position holds the first value's row in bits 0-1 and the second's above them.
  PackedWeights(const Matrix& values, const uint8_t* positions, ThreadPool& pool);

  /// Uninitialised, for a caller that makes dense panels one at a time.
  PackedWeights(PanelFormat format, int64_t depth, int64_t columns);
  /// `matrix` has the whole depth, and that panel's columns.
  void set_panel(int64_t index, const Matrix& matrix);

  PanelFormat format() const { return format_; }
  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  /// From `first_row` on, which is even for BF16, and a multiple of 16 for Sparse.
  Panel panel(int64_t index, int64_t first_row = 0) const;
  /// The memory that holds those rows.
  std::span<const std::byte> bytes(int64_t index, int64_t first_row, int64_t rows) const;

 private:
  /// From rows of f32, as `load_panel` gives them.
  void write_rows(int64_t index, int64_t first_row, int64_t rows, const float* buffer);

  std::shared_ptr<std::byte> memory_;
  PanelFormat format_;
  int64_t depth_, columns_;
  /// A block is 16 rows.
  int64_t block_bytes_, panel_bytes_;
};

}  // namespace rw::cpu
