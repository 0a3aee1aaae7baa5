#include "kernels/cpu/quantized/max_pool.h"

#include "kernels/cpu/quantized/lanes.h"

namespace rw::cpu {
namespace {

/// The taps that fall inside the image, as places along the axis.
struct TapRange {
  TapRange(const WindowAxis& axis, int64_t output)
      : first(output * axis.stride - axis.pad_before),
        end(std::min(first + axis.reach(), axis.input)),
        step(axis.dilation) {
    if (first < 0) first += (step - 1 - first) / step * step;
  }
  int64_t first, end, step;
};

/// Some channels of one window. Flipping the top bit orders signed bytes as unsigned ones.
template <class Bytes>
void write_largest(const uint8_t* x, TapRange down, TapRange across, int64_t line, int64_t channels,
                   uint8_t flip, uint8_t* y) {
  Bytes largest{};
  for (int64_t row = down.first; row < down.end; row += down.step) {
    for (int64_t column = across.first; column < across.end; column += across.step) {
      Bytes levels;
      std::memcpy(&levels, x + row * line + column * channels, sizeof levels);
      levels ^= flip;
      largest = levels > largest ? levels : largest;
    }
  }
  largest ^= flip;
  std::memcpy(y, &largest, sizeof largest);
}

}  // namespace

void pool_largest_bytes(const Window& window, bool is_signed, const uint8_t* x, uint8_t* y,
                        ThreadPool& pool) {
  constexpr int kRun = 16;
  const int64_t channels = window.channels, line = window.columns.input * channels;
  const uint8_t flip = is_signed ? 128 : 0;
  pool.run(window.batch * window.rows.output, [&](int64_t row, int) {
    const uint8_t* image = x + row / window.rows.output * window.rows.input * line;
    const TapRange down(window.rows, row % window.rows.output);
    for (int64_t column = 0; column < window.columns.output; ++column) {
      const TapRange across(window.columns, column);
      uint8_t* to = y + (row * window.columns.output + column) * channels;
      int64_t c = 0;
      for (; c + kRun <= channels; c += kRun)
        write_largest<VectorOf<uint8_t, kRun>::Type>(image + c, down, across, line, channels, flip,
                                                     to + c);
      for (; c < channels; ++c)
        write_largest<uint8_t>(image + c, down, across, line, channels, flip, to + c);
    }
  });
}

}  // namespace rw::cpu
