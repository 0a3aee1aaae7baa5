#pragma once

// Integer products on AMX, whose eight registers each hold 16 rows of 64 bytes. Sixteen steps of a
// panel are one such tile as they lie. `Tiles` gives the instructions, or an emulation of them.

#include <algorithm>

#include "kernels/cpu/quantized/loops.h"
#include "kernels/cpu/sizes.h"

namespace rw::cpu {

constexpr int64_t kMatrixRows = 16, kMatrixBytes = 64;

template <class Tiles>
class TiledProduct {
 public:
  /// The block has at least `kMatrixRows` rows, and its steps fill whole tiles.
  explicit TiledProduct(const ByteBlock& block)
      : block_(block), panel_bytes_(block.steps * kStepBytes) {
    const int64_t lines = ceil_div(block.panels * block.steps, block.turn.count);
    ahead_ = reinterpret_cast<uintptr_t>(block.w) + block.panels * panel_bytes_ +
             block.turn.index * lines * kStepBytes;
    pace_ = ceil_div(lines, ceil_div(block.a.count, 2 * kMatrixRows) * ceil_div(block.panels, 2) *
                                (block.steps / kMatrixRows));
  }

  void run() {
    Tiles::configure();
    for (int64_t row = 0; row < block_.a.count; row += 2 * kMatrixRows) {
      // A last tile that is not full starts early, and sums some rows again.
      const int64_t last = block_.a.count - kMatrixRows;
      const int64_t upper = std::min(row, last), lower = std::min(row + kMatrixRows, last);
      for (int64_t panel = 0; panel < block_.panels; panel += 2) {
        if (panel + 1 < block_.panels) {
          upper < lower ? sum<true, true>(upper, lower, panel) : sum<false, true>(upper, 0, panel);
        } else {
          upper < lower ? sum<true, false>(upper, lower, panel)
                        : sum<false, false>(upper, 0, panel);
        }
      }
    }
  }

 private:
  /// Registers 0 to 3 hold the sums, 4 and 5 the rows, and 6 and 7 the weights.
  template <bool kTall, bool kWide>
  void sum(int64_t upper, int64_t lower, int64_t panel) {
    const int64_t stride = block_.a.stride, below = (lower - upper) * stride;
    const uint8_t* a = block_.a.start + upper * stride;
    const int8_t *w = block_.w + panel * panel_bytes_, *end = w + panel_bytes_;
    Tiles::template zero<0>();
    if (kWide) Tiles::template zero<1>();
    if (kTall) Tiles::template zero<2>();
    if (kTall && kWide) Tiles::template zero<3>();
    for (; w < end; w += kMatrixRows * kStepBytes, a += kMatrixBytes) {
      Tiles::template load<4>(a, stride);
      Tiles::template load<6>(w, kStepBytes);
      Tiles::template dot<0, 4, 6>();
      if (kWide) Tiles::template load<7>(w + panel_bytes_, kStepBytes);
      if (kWide) Tiles::template dot<1, 4, 7>();
      if (kTall) Tiles::template load<5>(a + below, stride);
      if (kTall) Tiles::template dot<2, 5, 6>();
      if (kTall && kWide) Tiles::template dot<3, 5, 7>();
      for (int64_t line = 0; line < pace_; ++line, ahead_ += kStepBytes)
        __builtin_prefetch(reinterpret_cast<const void*>(ahead_), 0, 2);
    }
    constexpr int64_t kRowBytes = kSumColumns * sizeof(int32_t);
    int32_t *top = block_.sums + upper * kSumColumns + panel * kLevelPanel,
            *bottom = block_.sums + lower * kSumColumns + panel * kLevelPanel;
    Tiles::template store<0>(top, kRowBytes);
    if (kWide) Tiles::template store<1>(top + kLevelPanel, kRowBytes);
    if (kTall) Tiles::template store<2>(bottom, kRowBytes);
    if (kTall && kWide) Tiles::template store<3>(bottom + kLevelPanel, kRowBytes);
  }

  const ByteBlock block_;
  int64_t panel_bytes_, pace_;
  /// In the next panels, of which each pass over these fetches its share.
  uintptr_t ahead_;
};

/// `vectors`, with its products of bytes on tiles wherever they fill one.
template <class Tiles, const QuantizedLoops& kVectors>
constexpr QuantizedLoops with_tiles(const char* name) {
  QuantizedLoops loops = kVectors;
  loops.name = name;
  loops.depth_unit = kMatrixBytes;
  loops.row_unit = kMatrixRows;
  loops.takes_windows = false;
  loops.multiply_bytes = [](const ByteBlock& block) {
    block.a.count < kMatrixRows ? kVectors.multiply_bytes(block) : TiledProduct<Tiles>(block).run();
  };
  return loops;
}

}  // namespace rw::cpu
