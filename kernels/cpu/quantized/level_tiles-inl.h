// Products with weights that stay at 4 or 8 bits in memory, and are unpacked in registers.

constexpr int kNibbleRows = kLanes == 16 ? 6 : 4;

/// Two panels are read side by side, so this asks for the same place in the next two.
[[gnu::always_inline]] inline void fetch_next_pair(const std::byte* w, int64_t panel_bytes) {
  __builtin_prefetch(
      reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(w) + 2 * panel_bytes), 0, 2);
}

/// One vector of columns, out of a block's two panels.
class LevelColumns {
 public:
  LevelColumns() = default;
  LevelColumns(const LevelBlock& block, int64_t vector)
      : start_(block.w + vector / kPanelVectors * block.panel_bytes +
               vector % kPanelVectors * sizeof(Ints)),
        block_bytes_(block.panel_bytes / block.blocks),
        first_zero_(vector / kPanelVectors * block.blocks * kLevelPanel +
                    vector % kPanelVectors * kLanes) {}

  const std::byte* steps(int64_t index) const { return start_ + index * block_bytes_ + kStepBytes; }
  Floats scales(int64_t index) const { return load<Floats>(start_ + index * block_bytes_); }
  Floats zeros(const LevelBlock& block, int64_t index) const {
    const int64_t place = first_zero_ + index * kLevelPanel;
    if (block.zeros) return to_floats(Lanes::load_bytes(block.zeros + place));
    return block.real_zeros ? load<Floats>(block.real_zeros + place)
                            : splat(block.bits == 4 ? 8 : 128);
  }

 private:
  const std::byte* start_ = nullptr;
  int64_t block_bytes_ = 0, first_zero_ = 0;
};

/// Two vectors of columns. A chunk's 32 products of a nibble and an i8 fit in two 16-bit sums.
template <int kRows, int kSteps>
void nibble_tile(const LevelBlock& block, const RoundedRows& x, int64_t vector, float* out) {
  const LevelColumns columns[2]{{block, vector}, {block, vector + 1}};
  const int64_t depth = x.depth, chunks = depth / (8 * kSteps), per_block = chunks / block.blocks;
  const int64_t panel_bytes = block.panel_bytes;
  const int8_t* a = x.levels;
  const float* chunk = x.chunks;
  Floats totals[kRows][2] = {};
  for (int64_t index = 0; index < block.blocks; ++index) {
    const std::byte* w[2]{columns[0].steps(index), columns[1].steps(index)};
    for (int64_t part = 0; part < per_block; ++part, chunk += 2) {
      Ints sums[kRows][2] = {};
      fetch_next_pair(w[0] - kStepBytes, panel_bytes);
      if (kPanelVectors == 1) fetch_next_pair(w[1] - kStepBytes, panel_bytes);
#pragma GCC unroll 4
      for (int step = 0; step < kSteps; ++step, a += 8, w[0] += kStepBytes, w[1] += kStepBytes) {
        fetch_next_pair(w[0], panel_bytes);
        if (kPanelVectors == 1) fetch_next_pair(w[1], panel_bytes);
#pragma GCC unroll 2
        for (int half = 0; half < 2; ++half) {
          const Ints levels[2]{load<Ints>(w[0]) >> 4 * half & 0x0f0f0f0f,
                               load<Ints>(w[1]) >> 4 * half & 0x0f0f0f0f};
#pragma GCC unroll 16
          for (int i = 0; i < 2 * kRows; ++i) {
            const Ints row = repeated(a + i / 2 * depth + 4 * half);
            Ints& sum = sums[i / 2][i % 2];
            if constexpr (Lanes::kHasDot) {
              sum = Lanes::dot(sum, levels[i % 2], row);
            } else {
              sum = add_shorts(sum, Lanes::pairs(levels[i % 2], row));
            }
            pin(sum);
          }
        }
      }
#pragma GCC unroll 2
      for (int v = 0; v < 2; ++v) {
        const Floats scales = columns[v].scales(index), zeros = columns[v].zeros(block, index);
#pragma GCC unroll 8
        for (int r = 0; r < kRows; ++r) {
          const float* own = chunk + 2 * r * chunks;
          const Floats sum = to_floats(Lanes::kHasDot ? sums[r][v] : Lanes::widen(sums[r][v]));
          totals[r][v] += (sum - zeros * own[1]) * (scales * own[0]);
        }
      }
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < 2 * kRows; ++i)
    store(totals[i / 2][i % 2], out + i / 2 * kSumColumns + (vector + i % 2) * kLanes);
}

template <int kSteps, int kRows = kNibbleRows>
void nibble_tile_of(int64_t rows, const LevelBlock& block, const RoundedRows& x, int64_t vector,
                    float* out) {
  if (rows == kRows) return nibble_tile<kRows, kSteps>(block, x, vector, out);
  if constexpr (kRows > 1) nibble_tile_of<kSteps, kRows - 1>(rows, block, x, vector, out);
}

inline void multiply_nibbles(const LevelBlock& block, const RoundedRows& x, int64_t rows,
                             float* sums) {
  const int64_t chunks = x.depth / x.chunk_size;
  for (int64_t vector = 0; vector < int64_t{2} * kPanelVectors; vector += 2) {
    for (int64_t row = 0; row < rows; row += kNibbleRows) {
      const RoundedRows some{x.levels + row * x.depth, x.chunks + 2 * row * chunks, x.chunk_size,
                             x.depth};
      (x.chunk_size == 32 ? nibble_tile_of<4>
                          : nibble_tile_of<2>)(std::min<int64_t>(rows - row, kNibbleRows), block,
                                               some, vector, sums + row * kSumColumns);
    }
  }
}

template <int kBits>
[[gnu::always_inline]] inline Floats level_at(Ints lanes, int place) {
  return to_floats(Ints(Bits(lanes) >> kBits * place & ((1U << kBits) - 1)));
}

template <int kBits>
void multiply_row_of(const LevelBlock& block, const float* x, int64_t vector, float* out) {
  constexpr int kRun = 32 / kBits;
  const LevelColumns columns[2]{{block, vector}, {block, vector + 1}};
  Floats totals[2] = {};
  for (int64_t index = 0; index < block.blocks; ++index) {
    const Floats zeros[2]{columns[0].zeros(block, index), columns[1].zeros(block, index)};
    Floats sums[2][2] = {};
    for (const LevelColumns& some : columns)
      fetch_next_pair(some.steps(index) - kStepBytes, block.panel_bytes);
    for (int64_t step = 0; step < block.block_size / kRun; ++step, x += kRun) {
#pragma GCC unroll 2
      for (int v = 0; v < 2; ++v) {
        const std::byte* w = columns[v].steps(index) + step * kStepBytes;
        fetch_next_pair(w, block.panel_bytes);
#pragma GCC unroll 8
        for (int i = 0; i < kRun; ++i)
          sums[v][i % 2] += (level_at<kBits>(load<Ints>(w), i) - zeros[v]) * x[i];
      }
    }
#pragma GCC unroll 2
    for (int v = 0; v < 2; ++v) totals[v] += (sums[v][0] + sums[v][1]) * columns[v].scales(index);
  }
  store(totals[0], out + vector * kLanes);
  store(totals[1], out + (vector + 1) * kLanes);
}

inline void multiply_row(const LevelBlock& block, const float* x, float* sums) {
  for (int64_t vector = 0; vector < int64_t{2} * kPanelVectors; vector += 2)
    (block.bits == 4 ? multiply_row_of<4> : multiply_row_of<8>)(block, x, vector, sums);
}

template <int kBits>
void expand_of(const LevelBlock& block, int64_t first, int64_t count, float* out, int64_t stride) {
  constexpr int kRun = 32 / kBits;
  for (int64_t vector = 0; vector < kPanelVectors; ++vector) {
    const LevelColumns columns(block, vector);
    float* to = out + vector * kLanes;
    for (int64_t index = first; index < first + count; ++index) {
      const Floats zeros = columns.zeros(block, index), scales = columns.scales(index);
      for (int64_t step = 0; step < block.block_size / kRun; ++step) {
        const Ints lanes = load<Ints>(columns.steps(index) + step * kStepBytes);
#pragma GCC unroll 8
        for (int i = 0; i < kRun; ++i, to += stride)
          store((level_at<kBits>(lanes, i) - zeros) * scales, to);
      }
    }
  }
}

inline void expand(const LevelBlock& block, int64_t first, int64_t count, float* out,
                   int64_t stride) {
  (block.bits == 4 ? expand_of<4> : expand_of<8>)(block, first, count, out, stride);
}
