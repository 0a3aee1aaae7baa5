#pragma once

// Fully connected layers of f32 rows and weights that stay at 4 or 8 bits.

#include <memory>
#include <vector>

#include "kernels/cpu/quantized/epilogue.h"
#include "kernels/level_matrix.h"

namespace rw::cpu {

/// Some columns of a matrix as panels, in the order in which products read them.
class LevelWeights {
 public:
  /// The matrix's blocks must be a multiple of 8 rows, or hold all of them.
  LevelWeights(const LevelMatrix& matrix, int64_t first_column, int64_t columns, ThreadPool& pool);

  int64_t depth() const { return depth_; }
  /// With the last block filled up.
  int64_t padded_depth() const { return whole_.blocks * whole_.block_size; }
  int64_t columns() const { return columns_; }
  /// From the panel that starts at this column on.
  LevelBlock panels_from(int64_t column) const;

 private:
  void pack_column(const LevelMatrix& matrix, int64_t source, int64_t column);

  int64_t depth_, columns_;
  LevelBlock whole_;
  std::shared_ptr<std::byte> memory_;
  std::vector<uint8_t> zeros_;
  std::vector<float> real_zeros_;
};

struct WeightOnlyProduct {
  int64_t rows = 0;
  const float* x = nullptr;
  /// One, or the gate's and the rest's.
  std::span<const LevelWeights> weights;
  /// If not 0, each this many numbers of a row are first rounded to i8. It is the matrix's block
  /// size, and a power of two from 16.
  int64_t rounding_block = 0;
  Epilogue epilogue;
};

/// Reads only sizes.
size_t scratch_bytes(const WeightOnlyProduct& product, int threads);
void run(const WeightOnlyProduct& product, std::byte* scratch, ThreadPool& pool);

}  // namespace rw::cpu
