#pragma once

// Weights of 4 or 8 bits with a scale for each block of a column, as files store them, for every
// device. The weight is `(level - zero) * scale`.

#include <cstdint>

namespace rw {

/// Numbers of up to 8 bits, packed from the lowest bit of each byte. A signed one reads as the
/// unsigned one that is half the range more.
struct PackedLevels {
  const uint8_t* data = nullptr;
  int bits = 8;
  bool is_signed = false;

  constexpr int operator[](int64_t index) const {
    const int level = bits == 8 ? data[index] : data[index / 2] >> (index % 2 * 4) & 15;
    return is_signed ? level ^ 1 << (bits - 1) : level;
  }
};

/// Where a table has its item for a row, or block of rows, and a column.
struct MatrixStrides {
  int64_t row = 0, column = 0;

  constexpr int64_t at(int64_t i, int64_t j) const { return i * row + j * column; }
};

struct LevelMatrix {
  int64_t depth = 0, columns = 0, block_size = 0;
  PackedLevels levels;
  MatrixStrides level_strides;
  const float* scales = nullptr;
  MatrixStrides scale_strides;
  /// With neither of these, the zero point is `default_zero`.
  PackedLevels zeros;
  const float* real_zeros = nullptr;
  MatrixStrides zero_strides;
  int default_zero = 0;

  constexpr float zero(int64_t block, int64_t column) const {
    if (real_zeros) return real_zeros[zero_strides.at(block, column)];
    return static_cast<float>(zeros.data ? zeros[zero_strides.at(block, column)] : default_zero);
  }
};

}  // namespace rw
