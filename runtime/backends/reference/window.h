#pragma once

// Sliding windows, for plain convolutions and pools.

#include "runtime/interface/op_call.h"

namespace rw::reference {

/// How a kernel slides over the spatial axes of one plane.
struct Window {
  /// Where one tap of the kernel meets the image, along one row of positions. Successive
  /// positions read `step()` elements apart.
  struct Run {
    int64_t tap, position, element, length;
  };

  /// Reads `strides`, `dilations` and `pads`; `positions` is left to the caller.
  Window(const OpCall& call, IntSpan image, IntSpan kernel);
  /// Also applies `auto_pad` and `ceil_mode`, and sets `positions`.
  static Window sliding(const OpCall& call, IntSpan image, IntSpan kernel);

  int64_t reach(size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  int64_t step() const { return strides.back(); }
  /// By tap, in scratch memory. Taps that fall on padding are left out.
  std::span<const Run> runs(OpCall& call) const;

  Dims image, kernel, strides, dilations, before, after, positions;
};

}  // namespace rw::reference
