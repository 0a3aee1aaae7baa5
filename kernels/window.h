#pragma once

// Sliding windows over images, for every device.

#include <algorithm>
#include <cstdint>

namespace rw {

/// A sliding window along one axis of an image.
struct WindowAxis {
  int64_t input = 1, output = 1, kernel = 1, stride = 1, dilation = 1;
  int64_t pad_before = 0, pad_after = 0;

  /// From the first tap to the last.
  int64_t reach() const { return (kernel - 1) * dilation + 1; }
  /// Whether it has as many outputs as there are windows.
  bool is_exact() const {
    const int64_t spare = pad_before + input + pad_after - reach();
    return spare >= 0 && output == spare / stride + 1;
  }
};

/// ONNX's `SAME_*` pads, before and after, which stretch an axis of `size` to `covered`.
inline std::pair<int64_t, int64_t> same_pads(int64_t covered, int64_t size, bool is_upper) {
  const int64_t total = std::max<int64_t>(covered - size, 0);
  return is_upper ? std::pair(total / 2, total - total / 2)
                  : std::pair(total - total / 2, total / 2);
}

/// A window over channels-last images, `[batch, rows, columns, channels]`.
struct Window {
  int64_t batch = 1, channels = 1;
  WindowAxis rows, columns;

  int64_t input_pixels() const { return rows.input * columns.input; }
  int64_t output_pixels() const { return rows.output * columns.output; }
  int64_t taps() const { return rows.kernel * columns.kernel; }
};

/// What is computed from one channel of one window.
enum class WindowOp : uint8_t { Depthwise, Max, Average, AverageWithPadding };

}  // namespace rw
