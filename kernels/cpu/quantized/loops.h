#pragma once

// The innermost loops of the quantized kernels, built once for each instruction set.

#include <cstdint>
#include <limits>
#include <span>

namespace rw::cpu {

/// Quantized weights lie in panels of this many columns. Each 32-bit lane holds a run of one
/// column's levels: 4 bytes, or 8 nibbles.
constexpr int64_t kLevelPanel = 16;
/// A step is one lane of each column.
constexpr int64_t kStepBytes = 4 * kLevelPanel;
/// The most columns and rows of sums that wait in a buffer for their epilogue.
constexpr int64_t kSumColumns = 64, kSumRows = 64;

/// How many products of a u8 and an i8 are summed in 16 bits before they are widened. The packer
/// sees to it that no such sum can overflow.
enum class ShortRun : uint8_t { One = 1, Two = 2, Four = 4 };

/// One of the passes that follow each other over the same weights, each for other rows.
struct Turn {
  int64_t index = 0, count = 1;
};

/// Rows of u8. Each is `lines` runs of one length, as a window of an image is.
struct ByteRows {
  const uint8_t* start;
  int64_t count, stride;
  /// Where each row starts, in place of `stride`.
  const int64_t* offsets = nullptr;
  int64_t lines = 1, line_stride = 0;

  const uint8_t* row(int64_t index) const {
    return start + (offsets ? offsets[index] : index * stride);
  }
};

struct StepPlace {
  int32_t line, byte;
};

/// `sums = a w`, in i32, for u8 rows and panels of i8.
struct ByteBlock {
  ByteRows a;
  /// The panels follow each other, and have an even number of steps for each line.
  const int8_t* w;
  int64_t panels, steps;
  ShortRun run;
  /// Rows are `kSumColumns` apart.
  int32_t* sums;
  Turn turn;
};

/// `kSumRows` rows at most, times two panels of weights that have a scale for each block of rows.
struct LevelBlock {
  /// Each block of a panel is 16 f32 scales, then its steps.
  const std::byte* w;
  int64_t panel_bytes, blocks, block_size;
  int bits;
  /// For each panel, 16 for each block. With neither, each is half the range.
  const uint8_t* zeros;
  const float* real_zeros;
};

/// Rows that were rounded to i8 in chunks. Each 8 levels hold the even places, then the odd ones,
/// as a lane's low and high nibbles do.
struct RoundedRows {
  int8_t* levels;
  /// For each chunk, its scale and the sum of its levels.
  float* chunks;
  /// 16 or 32.
  int64_t chunk_size, depth;
};

enum class Storage : uint8_t { F32, I32, U8, I8 };

/// How numbers are stored: a byte stands for `(level - zero) * scale`.
struct Levels {
  Storage storage = Storage::F32;
  float scale = 1, zero = 0;

  bool is_quantized() const { return storage == Storage::U8 || storage == Storage::I8; }
  int64_t bytes() const { return is_quantized() ? 1 : 4; }
};

/// The steps from sums to results, in their order. Null parts are left out. The columns are whole
/// panels.
struct TileFinish {
  int64_t rows = 0, columns = 0;
  const void* sums = nullptr;
  int64_t sums_stride = kSumColumns;
  /// The sums are i32 if they have these, and else f32.
  const int32_t* offsets = nullptr;
  const float *scales = nullptr, *row_scales = nullptr, *bias = nullptr;
  /// Rows are `kSumColumns` apart.
  const float* gate = nullptr;
  Levels rounding;
  const void* residual = nullptr;
  int64_t residual_stride = 0;
  Levels residual_levels;
  float low = -std::numeric_limits<float>::infinity(),
        high = std::numeric_limits<float>::infinity();
  void* y = nullptr;
  int64_t y_stride = kSumColumns;
  Levels y_levels;
};

struct QuantizedLoops {
  const char* name;
  /// It sums four products of bytes in one exact step, and so takes only `ShortRun::One`.
  bool has_byte_dot;
  /// `multiply_bytes` needs a multiple of this depth, and is fastest for a multiple of these rows.
  int64_t depth_unit = 8, row_unit = 12;
  /// It takes rows with offsets and several lines.
  bool takes_windows = true;

  void (*multiply_bytes)(const ByteBlock& block);
  /// For one panel, whose steps are those at `places` in the rows. It adds to the sums.
  void (*add_scattered_steps)(const ByteBlock& block, const StepPlace* places);
  /// For 4-bit weights. Rows of `sums` are `kSumColumns` apart.
  void (*multiply_nibbles)(const LevelBlock& block, const RoundedRows& x, int64_t rows,
                           float* sums);
  /// One row of f32, as deep as the blocks.
  void (*multiply_row)(const LevelBlock& block, const float* x, float* sums);
  /// Writes `count` blocks of the first panel as f32 rows.
  void (*expand)(const LevelBlock& block, int64_t first, int64_t count, float* out, int64_t stride);
  void (*finish)(const TileFinish& tile);

  /// As QuantizeLinear and DequantizeLinear do, bit for bit.
  void (*quantize)(const float* x, const Levels& levels, void* y, int64_t count);
  void (*dequantize)(const void* x, const Levels& levels, float* y, int64_t count);
  /// Lowers `low` and raises `high` to hold all the numbers.
  void (*widen_range)(const float* x, int64_t count, float& low, float& high);
  /// Each `block_size` numbers of one row share a scale. The depth is whole blocks.
  void (*round_row)(const float* x, int64_t block_size, const RoundedRows& row);
};

/// The tables that this CPU can run, fastest first.
std::span<const QuantizedLoops* const> supported_quantized_loops();
/// The table in use: at first, the fastest.
const QuantizedLoops& quantized_loops();
/// For tests and benchmarks. Weights packed under one table cannot be used under another.
void use_quantized_loops(const QuantizedLoops& table);

}  // namespace rw::cpu
