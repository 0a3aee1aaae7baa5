#pragma once

// Convolution on the device.

#include "kernels/cuda/stream.h"

namespace rw::cuda {

/// A convolution of dense `[batch, channels, height, width]` images, with no bias.
struct Conv {
  struct Axis {
    int input = 1, output = 1, kernel = 1, stride = 1, dilation = 1, pad = 0;
  };

  Element element = Element::F32;
  int batch = 0, channels = 0, filters = 0, groups = 1;
  Axis down, across;
  const void* x = nullptr;
  const void* w = nullptr;
  void* y = nullptr;
};

size_t scratch_bytes(const Conv& conv);
/// A matrix product with the image's patches, or, with one channel a group, a direct sum.
void run(const Conv& conv, void* scratch, const Stream& stream);

}  // namespace rw::cuda
