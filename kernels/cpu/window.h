#pragma once

#include <cstdint>

namespace rw::cpu {

/// A sliding window along one axis of an image.
struct WindowAxis {
  int64_t input = 1, output = 1, kernel = 1, stride = 1, dilation = 1;
  int64_t pad_before = 0, pad_after = 0;

  /// From the first tap to the last.
  int64_t reach() const { return (kernel - 1) * dilation + 1; }
};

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

}  // namespace rw::cpu
