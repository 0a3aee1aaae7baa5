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

  const float* input(size_t slot) const { return inputs_[slot]; }
  float* output() const { return output_; }
  size_t scratch_used() const { return scratch_.used(); }
  std::byte* free_scratch() const { return call_.scratch + scratch_.used(); }

  void read_inputs() const {
    for (size_t slot = 0; slot < inputs_.size(); ++slot) {
      const TensorView x = call_.input(slot);
      if (!inputs_[slot] || inputs_[slot] == x.data) continue;
      transpose_each(x.as<float>(), inputs_[slot], x.size(0), x.size(1), pixels(x),
                     call_.workers->pool());
    }
  }

  void write_output() const {
    const TensorView y = call_.output();
    if (output_ == y.data) return;
    transpose_each(output_, y.as<float>(), y.size(0), pixels(y), y.size(1), call_.workers->pool());
  }

 private:
  static int64_t pixels(const TensorView& image) { return product_of(image.sizes.subspan(2)); }

  float* locate(const TensorView& image, bool channels_last) {
    if (channels_last || image.size(1) == 1 || pixels(image) == 1) return image.as<float>();
    return scratch_.take(image.count());
  }

  const KernelCall& call_;
  Scratch scratch_;
  std::array<float*, 4> inputs_{};
  float* output_;
};

}  // namespace rw::cpu
