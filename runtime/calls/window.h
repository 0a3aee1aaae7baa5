#pragma once

// Ops that slide a window along one or two axes of an image: convolutions and pools.

#include "kernels/window.h"
#include "runtime/calls/activation.h"

namespace rw::calls {

/// A node's window attributes. The image's sizes come with each call.
class WindowSettings {
 public:
  /// Empty for sizes that no real window has.
  static std::optional<WindowSettings> decode(const NodeInfo& node,
                                              const std::vector<int64_t>& kernel);
  /// Over an image of sizes `x`, for a result of sizes `y`.
  Window over(std::span<const int64_t> x, std::span<const int64_t> y) const;

 private:
  std::string auto_pad_;
  Window window_;
};

/// `activation(conv(x, w) + bias + residual)`, for Conv and `rw.ConvAdd`.
struct Conv {
  size_t x, w, bias, residual;
  int64_t groups;
  WindowSettings window;
  Activation activation;

  static std::optional<Conv> decode(const NodeInfo& node);
  /// Whether the residual may have the convolution's own sizes, and certainly has the result's.
  bool residual_fits(const NodeInfo& node) const;
};

/// MaxPool without its indices, or AveragePool, of the node's one input.
struct Pool {
  WindowOp op;
  WindowSettings window;

  static std::optional<Pool> decode(const NodeInfo& node);
};

}  // namespace rw::calls
