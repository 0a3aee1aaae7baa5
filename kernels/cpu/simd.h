#pragma once

// The innermost loops, built once for each instruction set. They run on one thread; the kernels
// around them are plain C++ that blocks, schedules and calls through this table.

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

#include "kernels/activation.h"
#include "kernels/tile/program.h"
#include "kernels/window.h"

namespace rw::cpu {

/// A float type in memory. All arithmetic is in f32.
enum class Element : uint8_t { F32, F16, BF16 };
constexpr int64_t element_bytes(Element element) { return element == Element::F32 ? 4 : 2; }

enum class BinaryOp : uint8_t { Add, Sub, Mul, Div };

/// How a panel, `Simd::panel_width` columns of a weight matrix, stores its rows.
enum class PanelFormat : uint8_t {
  F32,
  F16,
  /// Two rows in each 32-bit lane, the earlier in the low half, as the bf16 dot product takes them.
  BF16,
  /// Blocks of 16 rows. First comes a 32-bit lane for each column, with a position byte for each
  /// four rows: the rows of its two values, which differ, in bits 0-1 and 2-3. Then come those f32
  /// values.
  Sparse
};
constexpr int64_t kSparseBlockVectors = 1 + 8;

struct Panel {
  PanelFormat format = PanelFormat::F32;
  const std::byte* values = nullptr;
};

/// What a block does with each 32-bit lane of its operands.
enum class Step : uint8_t {
  Fma,
  /// The lanes hold pairs of bf16. Only where `Simd::has_bf16_dot`.
  Bf16Dot,
  /// The same result, bit for bit, on any CPU.
  Bf16Emulated
};

constexpr int kTileRows = 6;
constexpr int kMaxPanelWidth = 64;
/// Up to this many rows, a product is bound by memory bandwidth alone.
constexpr int kFewRows = 4;
inline constexpr int64_t kOneSegment[] = {0};

/// Rows that lie too far apart for the hardware to fetch them ahead.
struct DistantRows {
  const float* start = nullptr;
  int64_t stride = 0, rows = 0, columns = 0;
};

/// `c = activation(a b + bias + addend)`, for at most one panel's columns.
struct Block {
  int64_t rows = 0, columns = 0, depth = 0;
  const float* a = nullptr;
  int64_t a_stride = 0;
  /// Where each row of `a` starts, in place of `a_stride`.
  const int64_t* row_offsets = nullptr;
  /// A row of `a` is `depth` elements from each of these offsets, as in a convolution's window.
  std::span<const int64_t> segments = kOneSegment;
  /// Its rows are read in whole vectors; under a bf16 step, in whole panels.
  const float* b = nullptr;
  int64_t b_stride = 0;
  float* c = nullptr;
  int64_t c_stride = 0;
  const float* bias = nullptr;
  /// May be `c`.
  const float* addend = nullptr;
  int64_t addend_stride = 0;
  Activation activation;
  Step step = Step::Fma;
  /// What the next block will read. It is fetched into the cache while this one computes.
  std::span<const std::byte> upcoming;
  /// These are fetched too, each tile taking the rows that have its own numbers.
  std::span<const DistantRows> distant;
  /// `c` and `addend` are likely not in the cache, so each tile asks for its part as it starts.
  bool has_distant_results = false;

  const float* row(int64_t index) const {
    return a + (row_offsets ? row_offsets[index] : index * a_stride);
  }
};

/// One tile of a Winograd convolution: `size` x `size` inputs give `size - 2` squared outputs.
struct WinogradTile {
  /// 4 or 6.
  int size = 0;
  int64_t channels = 0;
  /// In the transformed domain, from one of the tile's points to the next.
  int64_t point_stride = 0;
  /// Outputs get the bias, if any, and are then clamped.
  const float* bias = nullptr;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  /// Transformed inputs are written as bf16.
  bool rounds = false;
};

/// One output row of a depthwise convolution, whose `weights` are [taps, channels].
struct DepthwiseRow {
  const float *image, *weights, *bias;
  int64_t index;
  float* y;
  /// The results are clamped.
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

/// Takes one more tile of scores into a running softmax. The scores
/// become weights relative to the new maxima, and the sums and totals are brought to that scale.
struct SoftmaxStep {
  int64_t rows, keys;
  float* scores;
  int64_t score_stride;
  /// Added to the scores first, unless null.
  const float* mask;
  int64_t mask_stride;
  float *maxima, *sums;
  /// Null for the first tile.
  float* totals;
  int64_t total_stride, total_columns;
};

/// One row of a norm's backward pass. `dx` may be `dy` or `x`; `dgamma` and `dbeta` are added to.
struct NormGradientRow {
  int64_t width;
  const float *dy, *x, *gamma;
  float epsilon;
  bool centered;
  float *dx, *dgamma, *dbeta;
};

struct Simd {
  const char* name;
  int lanes;
  int panel_width;
  bool has_bf16_dot;

  void (*multiply)(const Block& block);
  /// For a block without segments whose `b` is a sparse panel.
  void (*multiply_sparse)(const Block& block);
  /// For up to kFewRows rows without segments, with `panel` in place of `b`. The depth is a whole
  /// number of the format's groups.
  void (*multiply_few)(const Block& block, const Panel& panel);
  /// Writes the first `depth` rows of `panel`, rounded up to whole groups, as f32.
  void (*expand)(const Panel& panel, int64_t depth, float* out);
  /// The block's last steps, for products that are already in `sums`, which may be its `c`.
  void (*finish)(const Block& block, const float* sums, int64_t sums_stride);
  /// `out[i]` is the dot product of `x` and row i.
  void (*dot_rows)(const float* x, const float* rows, int64_t stride, int64_t count, int64_t depth,
                   float* out);

  // From here to `transpose`, the result may take an operand's place.
  void (*activate)(const Activation& activation, const float* x, float* y, int64_t count);
  /// An operand's step is 1, or 0 to repeat its first element.
  void (*binary)(BinaryOp op, const float* a, int64_t a_step, const float* b, int64_t b_step,
                 float* y, int64_t count);
  /// Ceil, Cos, Erf, Exp, Floor, Log, Neg, Round, Sin or Softplus.
  void (*map_unary)(tile::Op op, const float* x, float* y, int64_t count);
  /// A comparison, Max, Min or Select, with a step for each operand.
  void (*map_choice)(tile::Op op, const float* const* operands, const int64_t* steps, float* y,
                     int64_t count);
  /// LayerNorm if `centered`, else RMSNorm. `beta` may be null.
  void (*normalize)(const float* x, const float* gamma, const float* beta, float epsilon,
                    bool centered, float* y, int64_t count);
  /// `(x - mean) * scale + shift`. Those three have a `step` of 1, or 0 to repeat the first.
  void (*standardize)(const float* x, const float* mean, const float* scale, const float* shift,
                      int64_t step, float* y, int64_t count);
  /// Writes `exp(x - shift)` and returns its sum.
  float (*exp_sum)(const float* x, float shift, float* y, int64_t count);
  void (*softmax_step)(const SoftmaxStep& step);
  /// Each row times its factor. Those have a step of 1, or 0 to repeat the first.
  void (*scale_rows)(const float* x, int64_t x_stride, const float* factors, int64_t factor_step,
                     float* y, int64_t y_stride, int64_t rows, int64_t columns);
  /// Where `keep` is 0, adds `fill` to the score, or puts it in its place.
  void (*hide)(const uint8_t* keep, float fill, bool replace, float* scores, int64_t count);

  /// `x` has `rows` rows and `y` has `columns`.
  void (*transpose)(const float* x, int64_t x_stride, int64_t rows, int64_t columns, float* y,
                    int64_t y_stride);
  /// The same, into rows that follow each other.
  void (*transpose_bytes)(const uint8_t* x, int64_t x_stride, int64_t rows, int64_t columns,
                          uint8_t* y);
  void (*rotate)(const float* x, const float* cos, const float* sin, bool interleaved, float* y,
                 int64_t width);
  void (*widen)(Element element, const void* x, float* y, int64_t count);
  /// Rounds to nearest, ties to even.
  void (*narrow)(Element element, const float* x, void* y, int64_t count);

  float (*sum)(const float* x, int64_t count);
  /// The sum of `(x - mean)` squared.
  float (*squared_deviations)(const float* x, float mean, int64_t count);
  /// The mean and the squared deviations of each column of a dense matrix.
  void (*column_moments)(const float* x, int64_t rows, int64_t columns, float* means,
                         float* squares);
  /// A NaN may be passed over.
  float (*max_value)(const float* x, int64_t count);
  /// NaN if there is one.
  float (*max_magnitude)(const float* x, int64_t count);

  /// One output row of a channels-last image. Depthwise `weights` are [taps, channels].
  void (*slide)(WindowOp op, const Window& window, const float* image, const float* weights,
                const float* bias, int64_t row, float* y);
  void (*depthwise)(const Window& window, const DepthwiseRow& row);
  /// `pixels` points at each of the tile's inputs, row by row.
  void (*winograd_input)(const WinogradTile& tile, const float* const* pixels, float* points);
  /// `pixels` points at each of the tile's outputs.
  void (*winograd_output)(const WinogradTile& tile, const float* points, float* const* pixels);

  /// For Gelu, GeluTanh and Swish. `dx` may be `dy` or `x`.
  void (*activation_gradient)(const Activation& activation, const float* dy, const float* x,
                              float* dx, int64_t count);
  void (*norm_gradient)(const NormGradientRow& row);
  /// Multiplies `weights` by `factor`, and takes their `gradients`, whose weighted mean is given,
  /// to those of their scores.
  void (*softmax_gradient)(float* weights, float factor, float* gradients, float mean,
                           int64_t count);
};

/// The tables that this CPU can run, fastest first.
std::span<const Simd* const> supported_simd();
/// The table in use: at first, the fastest.
const Simd& simd();
/// For tests and benchmarks. Weights packed under one table cannot be used under another.
void use_simd(const Simd& table);

}  // namespace rw::cpu
