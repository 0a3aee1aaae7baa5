#include "kernels/cpu/quantized/byte_weights.h"

#include <algorithm>

#include "kernels/cpu/sizes.h"
#include "kernels/cpu/weight_memory.h"

namespace rw::cpu {
namespace {

/// Eight rows of a panel: two steps.
using StepPair = int16_t[8][kLevelPanel];

/// Moves what the given rows can safely hold from `rest` into the steps at `to`. Weights of one
/// sign that add up to 128 give at most 255 * 128, which fits 16 bits.
void take_safe_run(StepPair& rest, std::initializer_list<int> rows, int8_t* to) {
  int16_t above[kLevelPanel], below[kLevelPanel];
  std::ranges::fill(above, 128);
  std::ranges::fill(below, -128);
  for (const int row : rows) {
    int16_t taken[kLevelPanel];
    for (int i = 0; i < kLevelPanel; ++i) {
      taken[i] = std::max(std::min(rest[row][i], std::min<int16_t>(above[i], 127)), below[i]);
      rest[row][i] = static_cast<int16_t>(rest[row][i] - taken[i]);
      above[i] = static_cast<int16_t>(above[i] - std::max<int16_t>(taken[i], 0));
      below[i] = static_cast<int16_t>(below[i] - std::min<int16_t>(taken[i], 0));
    }
    for (int i = 0; i < kLevelPanel; ++i)
      to[row / 4 * kStepBytes + 4 * i + row % 4] = static_cast<int8_t>(taken[i]);
  }
}

void take_safe_step(StepPair& rest, int step, ShortRun run, int8_t* to) {
  for (int row = 4 * step; row < 4 * step + 4; row += run == ShortRun::One ? 1 : 2)
    run == ShortRun::One ? take_safe_run(rest, {row}, to) : take_safe_run(rest, {row, row + 1}, to);
}

bool has_weights(const StepPair& rest, int step) {
  int16_t any = 0;
  for (int row = 4 * step; row < 4 * step + 4; ++row) {
    for (const int16_t weight : rest[row]) any = static_cast<int16_t>(any | weight);
  }
  return any != 0;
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
      steps_(2 * ceil_div(depth_, 8)),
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
  int zeros[kLevelPanel] = {};
  for (int64_t i = 0; i < part.columns; ++i) zeros[i] = part.zero(i);
  std::fill_n(sums, kLevelPanel, 0);
  Leftovers leftovers;
  for (int64_t start = 0; start < depth_; start += 8, to += 2 * kStepBytes) {
    StepPair rest = {};
    for (int64_t k = start; k < std::min(start + 8, depth_); ++k) {
      const int64_t place = part.taps == 1 ? k : k % channels * part.taps + k / channels;
      const uint8_t* row = part.data + place * part.depth_stride;
      for (int64_t i = 0; i < part.columns; ++i) {
        rest[k - start][i] =
            static_cast<int16_t>(part.number(row[i * part.column_stride]) - zeros[i]);
        sums[i] = static_cast<int32_t>(static_cast<uint32_t>(sums[i]) + rest[k - start][i]);
      }
    }
    if (run == ShortRun::Four) {
      take_safe_run(rest, {0, 1, 4, 5}, to);
      take_safe_run(rest, {2, 3, 6, 7}, to);
    }
    for (const int step : {0, 1}) {
      if (run != ShortRun::Four) take_safe_step(rest, step, run, to);
      while (has_weights(rest, step)) {
        int8_t both[2 * kStepBytes];
        take_safe_step(rest, step, run, both);
        leftovers.steps.insert(leftovers.steps.end(), both + step * kStepBytes,
                               both + (step + 1) * kStepBytes);
        leftovers.places.push_back(static_cast<int32_t>(start) + 4 * step);
      }
    }
  }
  leftovers.steps.shrink_to_fit();
  return leftovers;
}

void ByteWeights::multiply(const uint8_t* a, int64_t a_stride, int64_t rows, int64_t first_column,
                           int64_t columns, int32_t* sums) const {
  const QuantizedLoops& loops = quantized_loops();
  const int64_t first = first_column / kLevelPanel, panels = ceil_div(columns, kLevelPanel);
  const auto* w = reinterpret_cast<const int8_t*>(memory_.get()) + first * steps_ * kStepBytes;
  loops.multiply_bytes({a, a_stride, rows, w, panels, steps_, run_, sums});
  for (int64_t panel = 0; panel < panels; ++panel) {
    const auto& [steps, places] = leftovers_[first + panel];
    if (places.empty()) continue;
    loops.add_scattered_steps(
        {a, a_stride, rows, steps.data(), 1, std::ssize(places), run_, sums + panel * kLevelPanel},
        places.data());
  }
}

}  // namespace rw::cpu
