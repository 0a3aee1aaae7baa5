// The matrix product's register tile: kTileRows rows of `a`, broadcast, times a panel of `b`.

namespace rw::cpu::HWY_NAMESPACE {

bool cpu_has_bf16_dot() {
#if HWY_TARGET == HWY_AVX3
  return __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

/// VDPBF16PS as Intel's manual defines it: two fused multiply-adds, the later pair first, with
/// denormals read and written as zero.
HWY_NOINLINE Vector emulate_bf16_dot(Vector a, Vector b, Vector sum) {
  const auto flush = [](Vector v) HWY_ATTR {
    return hn::IfThenElse(hn::Lt(hn::Abs(v), splat(0x1p-126F)), hn::And(v, splat(-0.0F)), v);
  };
  // A product of two bf16 is exact in f32, so it does not matter whether MulAdd is fused.
  sum = flush(hn::MulAdd(flush(high_bf16(a)), flush(high_bf16(b)), sum));
  return flush(hn::MulAdd(flush(low_bf16(a)), flush(low_bf16(b)), sum));
}

template <Step kStep>
HWY_INLINE Vector take_step(Vector a, Vector b, Vector sum) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  if constexpr (kStep == Step::Fma) {
    // Given the intrinsic, GCC moves the sums between registers in an unrolled loop.
    asm("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
#endif
  if constexpr (kStep == Step::Fma) return hn::MulAdd(a, b, sum);
#if HWY_TARGET == HWY_AVX3
  if constexpr (kStep == Step::Bf16Dot) {
    // The intrinsic would need the whole tile compiled for one more target.
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
#endif
  return emulate_bf16_dot(a, b, sum);
}

/// Spreads the fetching of `Block::upcoming` evenly over a block's steps.
class Prefetcher {
 public:
  Prefetcher(const Block& block, int64_t steps) {
    const auto bytes = static_cast<int64_t>(block.upcoming.size());
    next_ = bytes ? reinterpret_cast<uintptr_t>(block.upcoming.data())
                  : reinterpret_cast<uintptr_t>(block.b);
    if (bytes > 40 * steps) gap_ = bytes / 4;
    step_ = ceil_div(gap_ ? gap_ : bytes, std::max<int64_t>(steps, 1));
  }

  HWY_INLINE void advance() {
    fetch(0);
    if (HWY_UNLIKELY(gap_)) {
      fetch(gap_);
      fetch(2 * gap_);
      fetch(3 * gap_);
    }
    next_ += step_;
  }

  /// Four steps at once, in which `kLines` cache lines are fetched.
  template <int kLines>
  HWY_INLINE void advance_four() {
#pragma GCC unroll 4
    for (int line = 0; line < kLines; ++line) fetch(64 * line);
    next_ += 4 * step_;
  }

 private:
  HWY_INLINE void fetch(int64_t offset) const {
    __builtin_prefetch(reinterpret_cast<const void*>(next_ + offset), 0, 2);
  }

  uintptr_t next_;
  int64_t step_;
  /// Non-zero where memory is the limit: four streams this far apart keep more lines in flight.
  int64_t gap_ = 0;
};

template <int kRows, int kVectors>
HWY_INLINE void start_tile(const Block& block, int64_t first, const float* (&rows)[kRows],
                           Vector (&sums)[kRows][kVectors]) {
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
    rows[r] = block.row(first + r);
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) sums[r][v] = zero();
  }
}

/// Where masks are cheap, a block's columns may end within a tile's last vector.
constexpr bool kMasksColumns = HWY_TARGET == HWY_AVX3;

/// Reads and writes a tile's columns in one row.
template <int kVectors>
class TileRow {
 public:
  explicit TileRow(int64_t columns)
      : last_(hn::FirstN(kFloats, columns - (kVectors - 1) * kLanes)) {}

  HWY_INLINE Vector read(const float* row, int v) const {
    return is_masked(v) ? hn::MaskedLoad(last_, kFloats, row + v * kLanes) : load(row + v * kLanes);
  }
  HWY_INLINE void write(Vector value, float* row, int v) const {
    is_masked(v) ? hn::BlendedStore(value, last_, kFloats, row + v * kLanes)
                 : store(value, row + v * kLanes);
  }

 private:
  static constexpr bool is_masked(int v) { return kMasksColumns && v == kVectors - 1; }
  hn::Mask<Floats> last_;
};

/// It clamps, but does no other activation.
template <int kRows, int kVectors>
HWY_INLINE void store_tile(const Block& block, int64_t first, Vector (&sums)[kRows][kVectors]) {
  const TileRow<kVectors> row(block.columns);
  if (block.bias) {
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      const Vector bias = row.read(block.bias, v);
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) sums[r][v] = hn::Add(sums[r][v], bias);
    }
  }
  if (block.addend) {
    const float* addend = block.addend + first * block.addend_stride;
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r, addend += block.addend_stride) {
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::Add(sums[r][v], row.read(addend, v));
    }
  }
  if (block.activation.kind == Activation::Kind::Clip) {
    const Vector low = splat(block.activation.alpha), high = splat(block.activation.beta);
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kVectors; ++i)
      sums[i / kVectors][i % kVectors] = clamp(sums[i / kVectors][i % kVectors], low, high);
  }
  const int64_t c_stride = block.c_stride;
  float* c = block.c + first * c_stride;
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r, c += c_stride) {
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) row.write(sums[r][v], c, v);
  }
}

template <Step kStep, int kRows, int kVectors>
HWY_INLINE void add_step(const float* const (&rows)[kRows], int64_t k, const float* b,
                         Vector (&sums)[kRows][kVectors]) {
  Vector weights[kVectors];
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v) weights[v] = load(b + v * kLanes);
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
    const Vector x = splat(rows[r][k]);
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) sums[r][v] = take_step<kStep>(x, weights[v], sums[r][v]);
  }
}

/// Computes the rows from `first` on.
template <Step kStep, int kRows, int kVectors>
void tile(const Block& block, int64_t first, Prefetcher& shared) {
  const float* rows[kRows];
  Vector sums[kRows][kVectors];
  start_tile(block, first, rows, sums);
  const float* b = block.b;
  const int64_t b_stride = block.b_stride;
  Prefetcher prefetcher = shared;
  for (const int64_t segment : block.segments) {
    for (int64_t k = segment, end = segment + block.depth; k < end; ++k, b += b_stride) {
      prefetcher.advance();
      add_step<kStep>(rows, k, b, sums);
    }
  }
  shared = prefetcher;
  store_tile(block, first, sums);
}

/// The same for a packed panel whose depth is a multiple of four. The loop's own work shows unless
/// four steps share it, most of all with 16 registers.
template <int kRows, int kLines>
void unrolled_tile(const Block& block, int64_t first, Prefetcher& shared) {
  const float* rows[kRows];
  Vector sums[kRows][kPanelVectors];
  start_tile(block, first, rows, sums);
  const float* b = block.b;
  Prefetcher prefetcher = shared;
  for (const int64_t segment : block.segments) {
    for (int64_t k = segment, end = segment + block.depth; k < end; k += 4, b += 4 * kPanelWidth) {
      prefetcher.advance_four<kLines>();
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) add_step<Step::Fma>(rows, k + i, b + i * kPanelWidth, sums);
    }
  }
  shared = prefetcher;
  store_tile(block, first, sums);
}

using TileFunction = void (*)(const Block&, int64_t, Prefetcher&);

template <Step kStep, int kVectors>
constexpr TileFunction kTiles[kTileRows] = {tile<kStep, 1, kVectors>, tile<kStep, 2, kVectors>,
                                            tile<kStep, 3, kVectors>, tile<kStep, 4, kVectors>,
                                            tile<kStep, 5, kVectors>, tile<kStep, 6, kVectors>};

template <int kLines>
constexpr TileFunction kUnrolledTiles[kTileRows] = {
    unrolled_tile<1, kLines>, unrolled_tile<2, kLines>, unrolled_tile<3, kLines>,
    unrolled_tile<4, kLines>, unrolled_tile<5, kLines>, unrolled_tile<6, kLines>};

struct TileSet {
  std::span<const TileFunction> by_height;
  /// How many columns they write.
  int64_t width;
};

TileSet choose_tiles(Step step, int64_t columns) {
#if HWY_TARGET == HWY_AVX3
  if (step == Step::Bf16Dot) return {kTiles<Step::Bf16Dot, kPanelVectors>, kPanelWidth};
#endif
  if (step != Step::Fma) return {kTiles<Step::Bf16Emulated, kPanelVectors>, kPanelWidth};
  if (columns <= kLanes) return {kTiles<Step::Fma, 1>, kLanes};
  if (columns <= 2 * kLanes) return {kTiles<Step::Fma, 2>, 2 * kLanes};
  if constexpr (kPanelVectors > 3) {
    if (columns <= 3 * kLanes) return {kTiles<Step::Fma, 3>, 3 * kLanes};
  }
  return {kTiles<Step::Fma, kPanelVectors>, kPanelWidth};
}

void finish_rows(const Block& block, int64_t first, int64_t rows, const float* sums,
                 int64_t sums_stride) {
  float* c = block.c + first * block.c_stride;
  const float* bias = block.bias;
  for (int64_t r = 0; r < rows; ++r) {
    const float* from = sums + r * sums_stride;
    const float* addend = block.addend ? block.addend + (first + r) * block.addend_stride : nullptr;
    float* to = c + r * block.c_stride;
    each_vector(block.columns, [=](int64_t i, int64_t lanes) HWY_ATTR {
      Vector value = load(from + i, lanes);
      if (bias) value = hn::Add(value, load(bias + i, lanes));
      if (addend) value = hn::Add(value, load(addend + i, lanes));
      store(value, to + i, lanes);
    });
  }
  if (block.activation) activate_rows(block.activation, c, c, rows, block.columns, block.c_stride);
}

void finish(const Block& block, const float* sums, int64_t sums_stride) {
  finish_rows(block, 0, block.rows, sums, sums_stride);
}

/// A tile that is wider than the block's columns goes through a buffer.
void ragged_tile(TileFunction function, int64_t width, const Block& block, int64_t first,
                 int64_t rows, Prefetcher& prefetcher) {
  HWY_ALIGN float sums[kTileRows * kPanelWidth];
  Block bare = block;
  if (block.row_offsets) {
    bare.row_offsets += first;
  } else {
    bare.a = block.row(first);
  }
  bare.columns = width;
  bare.c = sums;
  bare.c_stride = kPanelWidth;
  bare.bias = bare.addend = nullptr;
  bare.activation = {};
  function(bare, 0, prefetcher);
  finish_rows(block, first, rows, sums, kPanelWidth);
}

HWY_INLINE void prefetch_rows(const DistantRows& distant, int64_t first, int64_t count) {
  for (int64_t row = first; row < std::min(first + count, distant.rows); ++row) {
    for (int64_t i = 0; i < distant.columns; i += 16)
      __builtin_prefetch(distant.start + row * distant.stride + i, 0, 2);
  }
}

HWY_INLINE void prefetch_tile(const float* row, int64_t stride, int64_t rows, int64_t columns) {
  for (; rows > 0; --rows, row += stride) {
#pragma GCC unroll 4
    for (int64_t column = 0; column < kPanelWidth; column += 16)
      __builtin_prefetch(row + std::min(column, columns - 1));
  }
}

/// This stays out of the tiles, where GCC would keep all the addresses for the stores.
HWY_INLINE void prefetch_results(const Block& block, int64_t first, int64_t rows) {
  prefetch_tile(block.c + first * block.c_stride, block.c_stride, rows, block.columns);
  if (block.addend && block.addend != block.c)
    prefetch_tile(block.addend + first * block.addend_stride, block.addend_stride, rows,
                  block.columns);
}

/// Each tile takes `steps` steps.
void run_tiles(const Block& block, const TileSet& set, int64_t steps) {
  if (block.rows == 0) return;
  const bool activates = block.activation && block.activation.kind != Activation::Kind::Clip;
  // Tiles of nearly equal height, since a very low one cannot keep the FMA units busy.
  const int64_t tiles = ceil_div(block.rows, std::ssize(set.by_height));
  const int64_t height = block.rows / tiles;
  const int64_t taller = block.rows % tiles;
  Prefetcher prefetcher(block, tiles * steps);
  for (int64_t index = 0, first = 0; index < tiles; ++index) {
    const int64_t rows = height + (index < taller);
    if (block.has_distant_results) prefetch_results(block, first, rows);
    for (const DistantRows& distant : block.distant) prefetch_rows(distant, first, rows);
    if (set.width - block.columns >= (kMasksColumns ? kLanes : 1)) {
      ragged_tile(set.by_height[rows - 1], set.width, block, first, rows, prefetcher);
    } else {
      set.by_height[rows - 1](block, first, prefetcher);
      float* c = block.c + first * block.c_stride;
      if (activates) activate_rows(block.activation, c, c, rows, block.columns, block.c_stride);
    }
    first += rows;
  }
}

void multiply(const Block& block) {
  const int64_t steps = block.depth * std::ssize(block.segments);
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  if (block.step == Step::Fma && block.columns > kPanelWidth - kLanes &&
      block.b_stride == kPanelWidth && block.depth % 4 == 0) {
    const int64_t one_line_each = 16 * steps * ceil_div(block.rows, kTileRows);
    if (std::ssize(block.upcoming) <= one_line_each)
      return run_tiles(block, {kUnrolledTiles<1>, kPanelWidth}, steps);
    if (std::ssize(block.upcoming) <= 2 * one_line_each)
      return run_tiles(block, {kUnrolledTiles<2>, kPanelWidth}, steps);
  }
#endif
  run_tiles(block, choose_tiles(block.step, block.columns), steps);
}

}  // namespace rw::cpu::HWY_NAMESPACE
