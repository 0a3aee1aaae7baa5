#pragma once

// Convolution and pooling of channels-last images.

#include <vector>

#include "kernels/cpu/weights.h"
#include "kernels/window.h"

namespace rw::cpu {

enum class ConvMethod : uint8_t {
  /// A matrix product whose rows are the windows, read in place.
  Direct,
  /// One filter for each channel.
  Depthwise,
  /// For 3x3 windows in one group, with no stride or dilation: 2.25 or 4 times fewer products, on
  /// weights that are 1.8 or 4 times as large.
  Winograd2,
  Winograd4
};

/// The fastest method that keeps the weights' growth small. Unknown image sizes are negative.
ConvMethod choose_conv_method(const Window& window, int64_t filters, int64_t groups,
                              Step step = Step::Fma);

/// Filters in the form that their method reads.
struct ConvWeights {
  /// `weights` is `[filters, channels / groups, rows, columns]`. Only the window's channels and
  /// kernel sizes count.
  ConvWeights(ConvMethod method, const float* weights, const Window& window, int64_t filters,
              int64_t groups, ThreadPool& pool, Step wanted = Step::Fma);

  ConvMethod method;
  int64_t filters;
  /// The step that was wanted, if the method can take it.
  Step step = Step::Fma;
  /// One matrix for each group, whose rows go by tap (or Winograd point), then by channel.
  std::vector<PackedWeights> groups;
  /// `[taps, channels]`, if depthwise.
  std::vector<float> depthwise;
};

/// `y = activation(x * weights + bias + residual)`.
struct Conv {
  Window window;
  const ConvWeights* weights = nullptr;
  const float* x = nullptr;
  const float* bias = nullptr;
  /// Laid out like `y`. It may be `y` under the direct method.
  const float* residual = nullptr;
  float* y = nullptr;
  Activation activation;
  bool use_blas = false;

  /// Whether a clamp is all that follows the bias, so that a kernel can do it in registers.
  bool only_clamps() const { return activation.kind == Activation::Clip && !residual; }
};

/// Reads only sizes and the weights' form.
size_t scratch_bytes(const Conv& conv, int threads);
void run(const Conv& conv, std::byte* scratch, ThreadPool& pool);

/// Any `op` but Depthwise.
void pool_windows(WindowOp op, const Window& window, const float* x, float* y, ThreadPool& pool);

}  // namespace rw::cpu
