#include "kernels/cpu/quantized/byte_weights.h"

#include <algorithm>
#include <array>
#include <bit>

#include "kernels/cpu/quantized/lanes.h"
#include "kernels/cpu/sizes.h"
#include "kernels/cpu/weight_memory.h"

namespace rw::cpu {
namespace {

/// Eight rows of a panel: two steps. Each row is two vectors of any CPU.
using HalfRow = VectorOf<int16_t, kLevelPanel / 2>::Type;
using StepPair = HalfRow[8][2];

/// Moves what the given rows can safely hold from `rest` into `taken`. Weights of one
/// sign that add up to 128 give at most 255 * 128, which fits 16 bits.
void take_safe_run(StepPair& rest, std::initializer_list<int> rows, StepPair& taken) {
  const auto least = [](HalfRow a, HalfRow b) { return a < b ? a : b; };
  const auto most = [](HalfRow a, HalfRow b) { return a > b ? a : b; };
  for (const int half : {0, 1}) {
    const HalfRow none{};
    HalfRow above = none + 128, below = none - 128;
    for (const int row : rows) {
      const HalfRow part = most(least(rest[row][half], least(above, none + 127)), below);
      taken[row][half] = part;
      rest[row][half] -= part;
      above -= most(part, none);
      below -= least(part, none);
    }
  }
}

/// Each lane gets its column's four rows.
void write_step(const StepPair& taken, int64_t step, int8_t* to) {
  using Bits = VectorOf<uint16_t, kLevelPanel / 2>::Type;
  for (const int64_t half : {0, 1}) {
    const auto two_rows = [&](int64_t row) {
      return (Bits(taken[4 * step + row][half]) & 255) | Bits(taken[4 * step + row + 1][half]) << 8;
    };
    const Bits a = two_rows(0), b = two_rows(2);
    const Bits lanes[2]{__builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11),
                        __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15)};
    std::memcpy(to + half * sizeof lanes, lanes, sizeof lanes);
  }
}

void take_safe_step(StepPair& rest, int step, ShortRun run, StepPair& to) {
  for (int row = 4 * step; row < 4 * step + 4; row += run == ShortRun::One ? 1 : 2)
    run == ShortRun::One ? take_safe_run(rest, {row}, to) : take_safe_run(rest, {row, row + 1}, to);
}

bool has_weights(const StepPair& rest, int step) {
  HalfRow any{};
  for (int row = 4 * step; row < 4 * step + 4; ++row) any |= rest[row][0] | rest[row][1];
  return std::bit_cast<std::array<uint64_t, 2>>(any) != std::array<uint64_t, 2>{};
}

}  // namespace

ByteMatrix ByteMatrix::some_columns(int64_t first, int64_t count) const {
  ByteMatrix part = *this;
  part.data += first * column_stride;
  if (zeros) part.zeros += first * zero_step;
  part.columns = count;
  return part;
}

ByteWeights::ByteWeights(const ByteMatrix& matrix, ThreadPool& pool)
    : depth_(matrix.depth),
      columns_(matrix.columns),
      lines_(matrix.lines),
      steps_(lines_ * round_up(depth_ / lines_, quantized_loops().depth_unit) / 4),
      run_(quantized_loops().has_byte_dot ? ShortRun::One : cheapest_run(matrix)),
      leftovers_(ceil_div(columns_, kLevelPanel)),
      column_sums_(leftovers_.size() * kLevelPanel) {
  memory_ = allocate_weights(leftovers_.size() * steps_ * kStepBytes);
  pool.run(std::ssize(leftovers_), [&](int64_t panel, int) {
    auto* to = reinterpret_cast<int8_t*>(memory_.get()) + panel * steps_ * kStepBytes;
    leftovers_[panel] = pack_panel(matrix, panel, run_, to, &column_sums_[panel * kLevelPanel]);
  });
}

/// Runs of four save a quarter of the multiplications, and leave more over. One panel is the
/// sample.
ShortRun ByteWeights::cheapest_run(const ByteMatrix& matrix) const {
  std::vector<int8_t> panel(steps_ * kStepBytes);
  int32_t sums[kLevelPanel];
  const auto leftovers = [&](ShortRun run) {
    return std::ssize(
        pack_panel(matrix, columns_ / kLevelPanel / 2, run, panel.data(), sums).places);
  };
  return 6 * (leftovers(ShortRun::Four) - leftovers(ShortRun::Two)) < steps_ ? ShortRun::Four
                                                                             : ShortRun::Two;
}

ByteWeights::Leftovers ByteWeights::pack_panel(const ByteMatrix& matrix, int64_t panel,
                                               ShortRun run, int8_t* to, int32_t* sums) const {
  const int64_t first = panel * kLevelPanel, channels = depth_ / matrix.taps;
  const ByteMatrix part = matrix.some_columns(first, std::min(kLevelPanel, columns_ - first));
  // Columns past the last one hold the level 0, which is their zero point too.
  const int16_t flip = part.is_signed ? 128 : 0;
  int16_t zeros[kLevelPanel];
  for (int64_t i = 0; i < kLevelPanel; ++i)
    zeros[i] = static_cast<int16_t>((i < part.columns ? part.zero(i) : 0) + flip);
  uint32_t totals[kLevelPanel] = {};
  Leftovers leftovers;
  const int64_t line_depth = depth_ / lines_, line_bytes = padded_depth() / lines_;
  for (int64_t done = 0; done < padded_depth(); done += 8, to += 2 * kStepBytes) {
    const int64_t line = done / line_bytes, byte = done % line_bytes;
    const int64_t start = line * line_depth + byte;
    StepPair rest = {}, taken;
    for (int64_t k = start; k < std::min(start + 8, (line + 1) * line_depth); ++k) {
      const int64_t place = part.taps == 1 ? k : k % channels * part.taps + k / channels;
      const uint8_t* row = part.data + place * part.depth_stride;
      uint8_t levels[kLevelPanel] = {};
      if (part.column_stride == 1 && part.columns == kLevelPanel) {
        std::memcpy(levels, row, kLevelPanel);
      } else {
        for (int64_t i = 0; i < part.columns; ++i) levels[i] = row[i * part.column_stride];
      }
      int16_t weights[kLevelPanel];
      for (int64_t i = 0; i < kLevelPanel; ++i)
        weights[i] = static_cast<int16_t>((levels[i] ^ flip) - zeros[i]);
      for (int64_t i = 0; i < kLevelPanel; ++i) totals[i] += weights[i];
      std::memcpy(rest[k - start], weights, sizeof weights);
    }
    if (run == ShortRun::Four) {
      take_safe_run(rest, {0, 1, 4, 5}, taken);
      take_safe_run(rest, {2, 3, 6, 7}, taken);
    }
    for (const int step : {0, 1}) {
      if (run != ShortRun::Four) take_safe_step(rest, step, run, taken);
      write_step(taken, step, to + step * kStepBytes);
      while (has_weights(rest, step)) {
        take_safe_step(rest, step, run, taken);
        leftovers.steps.resize(leftovers.steps.size() + kStepBytes);
        write_step(taken, step, &*(leftovers.steps.end() - kStepBytes));
        leftovers.places.push_back(
            {static_cast<int32_t>(line), static_cast<int32_t>(byte) + 4 * step});
      }
    }
  }
  std::memcpy(sums, totals, sizeof totals);
  leftovers.steps.shrink_to_fit();
  return leftovers;
}

void ByteWeights::multiply(const ByteRows& a, int64_t first_column, int64_t columns, int32_t* sums,
                           Turn turn) const {
  const QuantizedLoops& loops = quantized_loops();
  const int64_t first = first_column / kLevelPanel, panels = ceil_div(columns, kLevelPanel);
  const auto* w = reinterpret_cast<const int8_t*>(memory_.get()) + first * steps_ * kStepBytes;
  for (int64_t panel = first; panel < first + panels; ++panel) {
    __builtin_prefetch(&column_sums_[panel * kLevelPanel]);
    __builtin_prefetch(&leftovers_[panel].places);
  }
  loops.multiply_bytes({a, w, panels, steps_, run_, sums, turn});
  for (int64_t panel = 0; panel < panels; ++panel) {
    const auto& [steps, places] = leftovers_[first + panel];
    if (places.empty()) continue;
    loops.add_scattered_steps(
        {a, steps.data(), 1, std::ssize(places), run_, sums + panel * kLevelPanel}, places.data());
  }
}

}  // namespace rw::cpu
