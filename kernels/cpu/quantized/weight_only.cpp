#include "kernels/cpu/quantized/weight_only.h"

#include <cmath>
#include <cstring>
#include <numeric>

#include "kernels/cpu/simd.h"
#include "kernels/cpu/weight_memory.h"

namespace rw::cpu {
namespace {

/// A longer block repeats its scale, so that a slab is whole blocks.
constexpr int64_t kLongestBlock = 256, kSlabRows = 512;
/// Up to this many rows each unpack the weights for themselves.
constexpr int64_t kSeparateRows = 2;

}  // namespace

LevelWeights::LevelWeights(const LevelMatrix& matrix, int64_t first_column, int64_t columns,
                           ThreadPool& pool)
    : depth_(matrix.depth), columns_(columns) {
  const int64_t block_size =
      matrix.block_size % 8 == 0 ? std::gcd(matrix.block_size, kLongestBlock) : 64;
  const int64_t blocks =
      round_up(depth_, matrix.block_size % 8 == 0 ? matrix.block_size : block_size) / block_size;
  const int64_t panels = 2 * ceil_div(columns, 2 * kLevelPanel), bits = matrix.levels.bits;
  const int64_t panel_bytes = blocks * (1 + block_size * bits / 32) * kStepBytes;
  memory_ = allocate_weights(panels * panel_bytes);
  if (matrix.real_zeros) {
    real_zeros_.resize(panels * blocks * kLevelPanel);
  } else if (matrix.zeros.data || matrix.default_zero != 1 << (bits - 1)) {
    zeros_.resize(panels * blocks * kLevelPanel);
  }
  whole_ = {memory_.get(), panel_bytes, blocks, block_size, matrix.levels.bits};
  pool.run(panels, [&](int64_t panel, int) {
    std::memset(memory_.get() + panel * panel_bytes, 0, panel_bytes);
    for (int64_t i = panel * kLevelPanel; i < std::min(columns, (panel + 1) * kLevelPanel); ++i)
      pack_column(matrix, first_column + i, i);
  });
}

void LevelWeights::pack_column(const LevelMatrix& matrix, int64_t source, int64_t column) {
  const int64_t panel = column / kLevelPanel, lane = column % kLevelPanel, bits = whole_.bits,
                run = 32 / bits;
  std::byte* to = memory_.get() + panel * whole_.panel_bytes + 4 * lane;
  const int64_t first = matrix.level_strides.at(0, source);
  const bool has_whole_lanes =
      matrix.level_strides.row == 1 && !matrix.levels.is_signed && first % run == 0;
  for (int64_t block = 0, row = 0; block < whole_.blocks && row < depth_; ++block) {
    const int64_t own = row / matrix.block_size,
                  place = (panel * whole_.blocks + block) * kLevelPanel + lane;
    if (!zeros_.empty()) zeros_[place] = static_cast<uint8_t>(matrix.zero(own, source));
    if (!real_zeros_.empty()) real_zeros_[place] = matrix.zero(own, source);
    std::memcpy(to, matrix.scales + matrix.scale_strides.at(own, source), 4);
    to += kStepBytes;
    for (const int64_t end = row + whole_.block_size; row < end; row += run, to += kStepBytes) {
      uint32_t levels = 0;
      if (has_whole_lanes && row + run <= depth_) {
        std::memcpy(&levels, matrix.levels.data + (first + row) * bits / 8, 4);
      } else {
        for (int64_t i = 0; i < run && row + i < depth_; ++i)
          levels |= static_cast<uint32_t>(matrix.levels[matrix.level_strides.at(row + i, source)])
                    << bits * i;
      }
      std::memcpy(to, &levels, 4);
    }
  }
}

LevelBlock LevelWeights::panels_from(int64_t column) const {
  LevelBlock block = whole_;
  block.w += column / kLevelPanel * block.panel_bytes;
  if (!zeros_.empty()) block.zeros = &zeros_[column * block.blocks];
  if (!real_zeros_.empty()) block.real_zeros = &real_zeros_[column * block.blocks];
  return block;
}

namespace {

class WeightOnlyRun {
 public:
  WeightOnlyRun(const WeightOnlyProduct& product, int threads, Scratch& scratch)
      : p_(product),
        depth_(product.weights[0].depth()),
        padded_(product.weights[0].padded_depth()),
        columns_(product.weights[0].columns()),
        in_integers_(product.rounding_block > 0 && product.weights[0].panels_from(0).bits == 4),
        copies_(padded_ != depth_ || (product.rounding_block > 0 && !in_integers_)),
        expands_(!in_integers_ && product.rows > kSeparateRows) {
    copy_ = scratch.take(copies_ ? p_.rows * padded_ : 0);
    if (in_integers_) {
      const int64_t chunk = std::min<int64_t>(p_.rounding_block, 32);
      rounded_ = {scratch.take<int8_t>(p_.rows * padded_),
                  scratch.take(2 * p_.rows * padded_ / chunk), chunk, padded_};
    }
    band_rows_ = ceil_div(p_.rows, ceil_div(p_.rows, 256));
    worker_floats_ = expands_ ? (kSlabRows + 2 * band_rows_) * kSumColumns : 0;
    workers_ = scratch.take(threads * worker_floats_);
  }

  void run(ThreadPool& pool) const {
    if (copies_ || in_integers_) {
      pool.run_ranges(p_.rows, kElementGrain / padded_, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) prepare_row(row);
      });
    }
    if (expands_) {
      const int64_t across = ceil_div(columns_, kSumColumns);
      return pool.run(ceil_div(p_.rows, band_rows_) * across, [&](int64_t index, int worker) {
        run_band(index / across * band_rows_, index % across * kSumColumns,
                 workers_ + worker * worker_floats_);
      });
    }
    for_each_tile(p_.rows, columns_, padded_, pool, [&](const TilePlace& place, int) {
      multiply_and_finish(p_.epilogue, place, place.first_column, columns_,
                          [&](int half, float* sums) {
                            multiply_packed(p_.weights[half], place, sums);
                            return TileSums{sums};
                          });
    });
  }

 private:
  const float* row_at(int64_t row) const {
    return copies_ ? copy_ + row * padded_ : p_.x + row * depth_;
  }
  RoundedRows rounded_from(int64_t row) const {
    return {rounded_.levels + row * padded_,
            rounded_.chunks + 2 * row * padded_ / rounded_.chunk_size, rounded_.chunk_size,
            padded_};
  }

  void prepare_row(int64_t row) const {
    float* copy = copy_ + (copies_ ? row * padded_ : 0);
    if (copies_) std::fill(std::copy_n(p_.x + row * depth_, depth_, copy), copy + padded_, 0);
    if (in_integers_)
      return quantized_loops().round_row(row_at(row), p_.rounding_block, rounded_from(row));
    for (int64_t start = 0; p_.rounding_block > 0 && start < padded_; start += p_.rounding_block) {
      const float scale = simd().max_magnitude(copy + start, p_.rounding_block) / 127;
      if (scale == 0) continue;
      simd().binary(BinaryOp::Div, copy + start, 1, &scale, 0, copy + start, p_.rounding_block);
      simd().map_unary(tile::Op::Round, copy + start, copy + start, p_.rounding_block);
      simd().binary(BinaryOp::Mul, copy + start, 1, &scale, 0, copy + start, p_.rounding_block);
    }
  }

  void multiply_packed(const LevelWeights& weights, const TilePlace& place, float* sums) const {
    for (int64_t column = 0; column < place.columns; column += 2 * kLevelPanel) {
      const LevelBlock block = weights.panels_from(place.first_column + column);
      if (in_integers_) {
        quantized_loops().multiply_nibbles(block, rounded_from(place.first_row), place.rows,
                                           sums + column);
        continue;
      }
      for (int64_t row = 0; row < place.rows; ++row)
        quantized_loops().multiply_row(block, row_at(place.first_row + row),
                                       sums + row * kSumColumns + column);
    }
  }

  /// Many rows share weights that are unpacked once, a slab at a time.
  void run_band(int64_t first_row, int64_t first_column, float* memory) const {
    const TilePlace band{first_row, std::min(band_rows_, p_.rows - first_row), first_column,
                         std::min(kSumColumns, columns_ - first_column)};
    float* sums[]{memory + kSlabRows * kSumColumns,
                  memory + (kSlabRows + band_rows_) * kSumColumns};
    for (size_t half = 0; half < p_.weights.size(); ++half)
      multiply_expanded(p_.weights[half], band, memory, sums[half]);
    for (int64_t row = 0; row < band.rows; row += kSumRows) {
      const TilePlace place{first_row + row, std::min(kSumRows, band.rows - row), first_column,
                            band.columns};
      float* first = sums[0] + row * kSumColumns;
      if (!p_.epilogue.is_gated) {
        finish_tile(p_.epilogue, place, first_column, {first});
        continue;
      }
      open_gate(p_.epilogue, place, {first});
      finish_tile(p_.epilogue, place, columns_ + first_column, {sums[1] + row * kSumColumns},
                  first);
    }
  }

  void multiply_expanded(const LevelWeights& weights, const TilePlace& band, float* slab,
                         float* sums) const {
    const int64_t step = simd().panel_width, width = std::max(step, kLevelPanel);
    for (int64_t column = 0; column < band.columns; column += width) {
      const int64_t columns = std::min(width, round_up(band.columns - column, kLevelPanel));
      for (int64_t start = 0; start < depth_; start += kSlabRows) {
        const int64_t depth = std::min(kSlabRows, depth_ - start);
        for (int64_t i = 0; i < columns; i += kLevelPanel) {
          const LevelBlock block = weights.panels_from(band.first_column + column + i);
          quantized_loops().expand(block, start / block.block_size,
                                   ceil_div(depth, block.block_size), slab + i, width);
        }
        for (int64_t i = 0; i < columns; i += step) {
          float* c = sums + column + i;
          simd().multiply({.rows = band.rows,
                           .columns = std::min(step, columns - i),
                           .depth = depth,
                           .a = row_at(band.first_row) + start,
                           .a_stride = copies_ ? padded_ : depth_,
                           .b = slab + i,
                           .b_stride = width,
                           .c = c,
                           .c_stride = kSumColumns,
                           .addend = start > 0 ? c : nullptr,
                           .addend_stride = kSumColumns});
        }
      }
    }
  }

  const WeightOnlyProduct& p_;
  int64_t depth_, padded_, columns_, band_rows_ = 0, worker_floats_ = 0;
  bool in_integers_, copies_, expands_;
  float *copy_ = nullptr, *workers_ = nullptr;
  RoundedRows rounded_{};
};

}  // namespace

size_t scratch_bytes(const WeightOnlyProduct& product, int threads) {
  Scratch scratch;
  const WeightOnlyRun layout(product, threads, scratch);
  return scratch.used();
}

void run(const WeightOnlyProduct& product, std::byte* scratch, ThreadPool& pool) {
  Scratch memory(scratch);
  WeightOnlyRun(product, pool.size(), memory).run(pool);
}

}  // namespace rw::cpu
