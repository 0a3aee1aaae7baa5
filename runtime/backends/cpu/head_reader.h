#pragma once

// Reads the operands of attention, forward or backward.

#include <algorithm>

#include "kernels/cpu/attention.h"
#include "runtime/backends/cpu/binding.h"

namespace rw::cpu {

using HeadSizes = std::array<int64_t, 4>;

/// Reads a call's tensors as `[batch, head, row, column]`, and notes whether all of them fit.
class HeadReader {
 public:
  bool fits() const { return fits_; }
  void require(bool condition) { fits_ = fits_ && condition; }

  /// A tensor of just these sizes, or of `[batch, row, head * column]`.
  template <class T>
  Heads<T> exact(const TensorView& view, const HeadSizes& sizes) {
    const auto [batch, heads, rows, size] = sizes;
    if (view.rank() == 3) {
      require(std::ranges::equal(view.sizes, std::array{batch, rows, heads * size}));
      return {view.as<T>(), rows * heads * size, size, heads * size};
    }
    require(std::ranges::equal(view.sizes, sizes));
    return {view.as<T>(), heads * rows * size, rows * size, size};
  }

  /// An optional tensor that broadcasts to these sizes.
  template <class T>
  Heads<T> broadcast(const TensorView& view, const HeadSizes& sizes) {
    const std::optional<Strides> strides = broadcast_strides(view.sizes, sizes);
    require(strides.has_value());
    if (!strides) return {};
    return {view.as<T>(), (*strides)[0], (*strides)[1], (*strides)[2], (*strides)[3] == 0};
  }

 private:
  bool fits_ = true;
};

/// As a constant of that type holds it: the lowest f32 is -inf in f16.
inline float rounded_to(Element element, float value) {
  uint32_t stored = 0;
  simd().narrow(element, &value, &stored, 1);
  simd().widen(element, &stored, &value, 1);
  return value;
}

}  // namespace rw::cpu
