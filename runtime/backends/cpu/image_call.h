#pragma once

// Gives convolutions and pools their images with the channels last.

#include "kernels/cpu/movement.h"
#include "runtime/backends/cpu/binding.h"
#include "runtime/interface/layout_user.h"

namespace rw::cpu {

/// A call's images as channels-last ones: those that are not have stand-ins in the scratch.
class ImageCall {
 public:
  ImageCall(const KernelCall& call, const LayoutUser& layouts)
      : call_(call), scratch_(call.scratch) {
    for (size_t slot = 0; slot < inputs_.size(); ++slot) {
      if (!(layouts.image_inputs >> slot & 1)) continue;
      inputs_[slot] = locate(call.input(slot), layouts.is_channels_last(slot));
    }
    output_ = locate(call.output(), layouts.channels_last_output);
  }

  template <class T = float>
  const T* input(size_t slot) const {
    return static_cast<const T*>(inputs_[slot]);
  }
  template <class T = float>
  T* output() const {
    return static_cast<T*>(output_);
  }
  size_t scratch_used() const { return scratch_.used(); }
  std::byte* free_scratch() const { return call_.scratch + scratch_.used(); }

  void read_inputs() const {
    for (size_t slot = 0; slot < inputs_.size(); ++slot) {
      const TensorView x = call_.input(slot);
      if (!inputs_[slot] || inputs_[slot] == x.data) continue;
      transpose(x, x.data, inputs_[slot], x.size(1), pixels(x));
    }
  }

  void write_output() const {
    const TensorView y = call_.output();
    if (output_ == y.data) return;
    transpose(y, output_, y.data, pixels(y), y.size(1));
  }

 private:
  static int64_t pixels(const TensorView& image) { return product_of(image.sizes.subspan(2)); }

  /// An element is a byte, or else 32 bits.
  static bool has_bytes(const TensorView& image) { return dtype_bits(image.dtype) == 8; }

  void transpose(const TensorView& image, const void* from, void* to, int64_t rows,
                 int64_t columns) const {
    ThreadPool& pool = call_.workers->pool();
    if (has_bytes(image))
      return transpose_each(static_cast<const uint8_t*>(from), static_cast<uint8_t*>(to),
                            image.size(0), rows, columns, pool);
    transpose_each(static_cast<const float*>(from), static_cast<float*>(to), image.size(0), rows,
                   columns, pool);
  }

  void* locate(const TensorView& image, bool channels_last) {
    if (channels_last || image.size(1) == 1 || pixels(image) == 1) return image.data;
    return scratch_.take<std::byte>(image.count() * (has_bytes(image) ? 1 : 4));
  }

  const KernelCall& call_;
  Scratch scratch_;
  std::array<void*, 6> inputs_{};
  void* output_;
};

}  // namespace rw::cpu
