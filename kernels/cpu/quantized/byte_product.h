#pragma once

// Fully connected layers and convolutions of 8-bit operands, with exact integer sums.

#include "kernels/cpu/quantized/byte_weights.h"
#include "kernels/cpu/quantized/epilogue.h"
#include "kernels/window.h"

namespace rw::cpu {

/// A convolution of a channels-last image. A layer is one with a single tap, whose rows are pixels.
struct ByteProduct {
  Window window;
  const uint8_t* x = nullptr;
  /// Its scale is the epilogue's.
  Levels x_levels;
  /// One for each group, or the gate's and the rest's.
  std::span<const ByteWeights> weights;
  /// In their place, for one filter to a channel: `[taps, channels]`, less their zero points.
  const float* depthwise = nullptr;
  Epilogue epilogue;
};

/// A depthwise window of at most this many taps has sums that f32 holds exactly.
constexpr int64_t kMostDepthwiseTaps = (1 << 24) / (255 * 255);

/// The `ByteMatrix::lines` that a convolution's weights are to be packed with. Only the window's
/// kernel and dilation count.
int64_t lines_for(const Window& window, int64_t groups);

/// Reads only sizes and types.
size_t scratch_bytes(const ByteProduct& product, int threads);
void run(const ByteProduct& product, std::byte* scratch, ThreadPool& pool);

}  // namespace rw::cpu
