#pragma once

// Packs 8-bit weights so that their products with u8 are exact on any instruction set.

#include <memory>
#include <vector>

#include "kernels/cpu/quantized/loops.h"
#include "kernels/cpu/thread_pool.h"

namespace rw::cpu {

/// Levels of u8 or i8, with a zero point for each column or for all.
struct ByteMatrix {
  const uint8_t* data = nullptr;
  bool is_signed = true;
  int64_t depth = 0, columns = 0, depth_stride = 0, column_stride = 0;
  /// A filter has this many taps for each channel. They are packed tap by tap.
  int64_t taps = 1;
  const uint8_t* zeros = nullptr;
  int64_t zero_step = 0;
  /// The rows that they meet come in this many runs, each of which is padded by itself.
  int64_t lines = 1;

  ByteMatrix some_columns(int64_t first, int64_t count) const;
  int zero(int64_t column) const { return zeros ? number(zeros[column * zero_step]) : 0; }
  int number(uint8_t level) const { return is_signed ? static_cast<int8_t>(level) : level; }
};

/// The weights less their zero points, as panels of i8.
///
/// Without a dot product of bytes, products are summed in 16 bits. Trained weights are mostly
/// small, so a run of them seldom comes near that limit whatever they meet. What would pass it, or
/// does not fit an i8, is split off into further steps, each of which says where in the rows it
/// belongs.
class ByteWeights {
 public:
  ByteWeights(const ByteMatrix& matrix, ThreadPool& pool);

  /// How many bytes of each row `multiply` reads.
  int64_t padded_depth() const { return 4 * steps_; }
  int64_t lines() const { return lines_; }
  int64_t columns() const { return columns_; }
  const int32_t* column_sums() const { return column_sums_.data(); }
  /// At most `kSumColumns` columns, from the start of a panel.
  void multiply(const ByteRows& a, int64_t first_column, int64_t columns, int32_t* sums,
                Turn turn) const;

 private:
  struct Leftovers {
    std::vector<int8_t> steps;
    std::vector<StepPlace> places;
  };

  ShortRun cheapest_run(const ByteMatrix& matrix) const;
  Leftovers pack_panel(const ByteMatrix& matrix, int64_t panel, ShortRun run, int8_t* to,
                       int32_t* sums) const;

  int64_t depth_, columns_, lines_, steps_;
  ShortRun run_;
  std::shared_ptr<std::byte> memory_;
  std::vector<Leftovers> leftovers_;
  std::vector<int32_t> column_sums_;
};

}  // namespace rw::cpu
