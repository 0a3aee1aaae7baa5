// The register tile of integer products: some rows of u8, broadcast, times panels of i8.

/// With 32 registers a tile takes four panels.
constexpr int kTilePanels = kLanes == 16 ? 4 : 1;
/// Without a dot product, the 16-bit sums need registers too.
constexpr int kByteRows = kLanes < 8 ? 2 : Lanes::kHasDot ? 6 : 4;

[[gnu::always_inline]] inline Ints add_products(Ints sum, Ints a, Ints w) {
  if constexpr (Lanes::kHasDot) return Lanes::dot(sum, a, w);
  return add_words(sum, Lanes::widen(Lanes::pairs(a, w)));
}

struct ByteTile {
  const ByteRows& a;
  int64_t first;
  const int8_t* w;
  int64_t steps, line_steps;
  int32_t* sums;
  /// Each tile fetches its share of the next panels, at this many bytes for two steps.
  uintptr_t ahead;
  int64_t pace;
};

template <int kRows, int kVectors, bool kRunsOfFour>
[[gnu::always_inline]] inline void add_two_steps(const uint8_t* const (&rows)[kRows], int64_t byte,
                                                 const int8_t* w, int64_t panel_bytes,
                                                 Ints (&sums)[kRows][kVectors]) {
  constexpr int kSteps = kRunsOfFour ? 2 : 1;
#pragma GCC unroll 2
  for (int done = 0; done < 2; done += kSteps, w += kSteps * kStepBytes, byte += kSteps * 4) {
    Ints weights[kSteps][kVectors];
#pragma GCC unroll 8
    for (int i = 0; i < kSteps * kVectors; ++i) {
      const int step = i / kVectors, v = i % kVectors;
      weights[step][v] = load<Ints>(w + v / kPanelVectors * panel_bytes + step * kStepBytes +
                                    v % kPanelVectors * sizeof(Ints));
    }
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const Ints x = repeated(rows[r] + byte), next = repeated(rows[r] + byte + 4 * (kSteps - 1));
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        if constexpr (kRunsOfFour) {
          const Ints run =
              add_shorts(Lanes::pairs(x, weights[0][v]), Lanes::pairs(next, weights[1][v]));
          sums[r][v] = add_words(sums[r][v], Lanes::widen(run));
        } else {
          sums[r][v] = add_products(sums[r][v], x, weights[0][v]);
        }
        pin(sums[r][v]);
      }
    }
  }
}

template <int kRows, int kPanels, bool kRunsOfFour>
void byte_tile(const ByteTile& tile) {
  constexpr int kVectors = kPanels * kPanelVectors;
  const int64_t panel_bytes = tile.steps * kStepBytes;
  const uint8_t* rows[kRows];
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) rows[r] = tile.a.row(tile.first + r);
  uintptr_t ahead = tile.ahead;
  Ints sums[kRows][kVectors] = {};
  const int8_t *w = tile.w, *end = w + panel_bytes;
  int64_t byte = 0, line_end = 4 * tile.line_steps;
  for (; w < end; w += 2 * kStepBytes, ahead += tile.pace) {
#pragma GCC unroll 4
    for (int p = 0; p < kPanels; ++p)
      __builtin_prefetch(reinterpret_cast<const void*>(ahead + p * panel_bytes), 0, 2);
    add_two_steps<kRows, kVectors, kRunsOfFour>(rows, byte, w, panel_bytes, sums);
    byte += 8;
    if (__builtin_expect(byte == line_end, 0)) {
      line_end += tile.a.line_stride;
      byte = line_end - 4 * tile.line_steps;
    }
  }
  int32_t* to = tile.sums + tile.first * kSumColumns;
#pragma GCC unroll 32
  for (int i = 0; i < kRows * kVectors; ++i)
    store(sums[i / kVectors][i % kVectors],
          to + i / kVectors * kSumColumns + i % kVectors * kLanes);
}

template <int kPanels, bool kRunsOfFour, int kRows = kByteRows>
void byte_tile_of(int64_t rows, const ByteTile& tile) {
  if (rows == kRows) return byte_tile<kRows, kPanels, kRunsOfFour>(tile);
  if constexpr (kRows > 1) byte_tile_of<kPanels, kRunsOfFour, kRows - 1>(rows, tile);
}

template <int kPanels>
void multiply_panels(const ByteBlock& block, int64_t panel) {
  const int64_t panel_bytes = block.steps * kStepBytes, tiles = ceil_div(block.a.count, kByteRows);
  ByteTile tile{block.a,
                0,
                block.w + panel * panel_bytes,
                block.steps,
                block.steps / block.a.lines,
                block.sums + panel * kLevelPanel};
  tile.ahead = reinterpret_cast<uintptr_t>(tile.w) + kPanels * panel_bytes;
  tile.pace = ceil_div(2 * kStepBytes, tiles);
  while (tile.first < block.a.count) {
    // The last two tiles share their rows, since a very low one waits for its loads.
    const int64_t left = block.a.count - tile.first;
    const int64_t rows = left >= 2 * kByteRows ? kByteRows
                         : left > kByteRows    ? (left + 1) / 2
                                               : left;
    if (block.run == ShortRun::Four) {
      byte_tile_of<kPanels, !Lanes::kHasDot>(rows, tile);
    } else {
      byte_tile_of<kPanels, false>(rows, tile);
    }
    tile.first += rows;
    tile.ahead += tile.pace * block.steps / 2;
  }
}

inline void multiply_bytes(const ByteBlock& block) {
  int64_t panel = 0;
  for (; panel + kTilePanels <= block.panels; panel += kTilePanels)
    multiply_panels<kTilePanels>(block, panel);
  for (; panel < block.panels; ++panel) multiply_panels<1>(block, panel);
}

template <int kRows>
void add_scattered_rows(const ByteBlock& block, const StepPlace* places, int64_t first) {
  const uint8_t* rows[kRows];
#pragma GCC unroll 4
  for (int r = 0; r < kRows; ++r) rows[r] = block.a.row(first + r);
  Ints sums[kRows][kPanelVectors] = {};
  for (int64_t step = 0; step < block.steps; ++step) {
    const int64_t byte = places[step].line * block.a.line_stride + places[step].byte;
#pragma GCC unroll 16
    for (int i = 0; i < kRows * kPanelVectors; ++i) {
      const int r = i / kPanelVectors, v = i % kPanelVectors;
      sums[r][v] = add_products(sums[r][v], repeated(rows[r] + byte),
                                load<Ints>(block.w + step * kStepBytes + v * sizeof(Ints)));
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < kRows * kPanelVectors; ++i) {
    int32_t* to =
        block.sums + (first + i / kPanelVectors) * kSumColumns + i % kPanelVectors * kLanes;
    store(add_words(load<Ints>(to), sums[i / kPanelVectors][i % kPanelVectors]), to);
  }
}

inline void add_scattered_steps(const ByteBlock& block, const StepPlace* places) {
  int64_t row = 0;
  for (; row + 4 <= block.a.count; row += 4) add_scattered_rows<4>(block, places, row);
  for (; row < block.a.count; ++row) add_scattered_rows<1>(block, places, row);
}
