#include "kernels/cuda/conv.h"
#include "kernels/cuda/elements.h"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/layout.h"
#include "kernels/cuda/product.h"

namespace rw::cuda {
namespace {

/// Larger batches go in several parts.
constexpr Index kPatchElements = Index{1} << 26;

/// What the kernel's `tap` sees of a plane, for one pixel of the result.
__device__ float tap_value(const Conv& c, Index plane, int pixel, int tap) {
  const auto place = [](const Conv::Axis& axis, int output, int step) {
    return Index{output} * axis.stride + Index{step} * axis.dilation - axis.pad;
  };
  const Index y = place(c.down, pixel / c.across.output, tap / c.across.kernel);
  const Index x = place(c.across, pixel % c.across.output, tap % c.across.kernel);
  if (y < 0 || y >= c.down.input || x < 0 || x >= c.across.input) return 0;
  return load(c.x, c.element, (plane * c.down.input + y) * c.across.input + x);
}

/// Writes `y[batch, channels, taps, pixels]`.
__global__ void __launch_bounds__(kBlockThreads) write_patches(const __grid_constant__ Conv c) {
  const int pixels = c.down.output * c.across.output, taps = c.down.kernel * c.across.kernel;
  const Index at = Index{blockIdx.x} * blockDim.x + threadIdx.x, line = at / pixels;
  if (line / taps >= Index{c.batch} * c.channels) return;
  store(c.y, c.element, at,
        tap_value(c, line / taps, static_cast<int>(at % pixels), static_cast<int>(line % taps)));
}

__global__ void __launch_bounds__(kBlockThreads) convolve_planes(const __grid_constant__ Conv c) {
  const unsigned pixels = c.down.output * c.across.output;
  const unsigned at = blockIdx.x * blockDim.x + threadIdx.x, plane = at / pixels;
  if (plane >= static_cast<unsigned>(c.batch * c.filters)) return;
  const int taps = c.down.kernel * c.across.kernel;
  float sum = 0;
#pragma unroll 1
  for (int tap = 0; tap < taps; ++tap) {
    sum += tap_value(c, plane / (c.filters / c.channels), static_cast<int>(at % pixels), tap) *
           load(c.w, c.element, plane % c.filters * taps + tap);
  }
  store(c.y, c.element, at, sum);
}

Index pixels_of(const Conv& c) { return Index{c.down.output} * c.across.output; }
Index patch_rows(const Conv& c) { return Index{c.channels} * c.down.kernel * c.across.kernel; }
bool is_depthwise(const Conv& c) { return c.groups > 1 && c.groups == c.channels; }

bool is_own_patches(const Conv& c) {
  const auto is_plain = [](const Conv::Axis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad == 0 && axis.input == axis.output;
  };
  return is_plain(c.down) && is_plain(c.across);
}

int images_at_once(const Conv& c) {
  const Index fitting = kPatchElements / (patch_rows(c) * pixels_of(c));
  return fitting >= c.batch ? c.batch : fitting > 1 ? static_cast<int>(fitting) : 1;
}

void multiply_patches(const Conv& c, const void* patches, const Stream& stream) {
  const Index pixels = pixels_of(c), depth = patch_rows(c) / c.groups, rows = c.filters / c.groups;
  for (int group = 0; group < c.groups; ++group) {
    Product product{c.element, c.batch, rows, depth, pixels};
    product.x = {advanced(c.w, c.element, group * rows * depth), 0};
    product.w = {advanced(patches, c.element, group * depth * pixels), patch_rows(c) * pixels};
    product.y = {advanced(c.y, c.element, group * rows * pixels), c.filters * pixels};
    run(product, stream);
  }
}

}  // namespace

size_t scratch_bytes(const Conv& conv) {
  if (is_depthwise(conv) || is_own_patches(conv)) return 0;
  return images_at_once(conv) * patch_rows(conv) * pixels_of(conv) * size_of(conv.element);
}

void run(const Conv& conv, void* scratch, const Stream& stream) {
  const Index result_size = conv.filters * pixels_of(conv);
  if (is_depthwise(conv)) {
    return launch(convolve_planes, blocks_for(conv.batch * result_size), kBlockThreads, stream,
                  conv);
  }
  if (is_own_patches(conv)) return multiply_patches(conv, conv.x, stream);
  const Index image_size = Index{conv.channels} * conv.down.input * conv.across.input;
  Conv part = conv;
  for (int done = 0; done < conv.batch; done += part.batch) {
    part.batch = conv.batch - done;
    part.batch = images_at_once(part);
    part.x = advanced(conv.x, conv.element, done * image_size);
    part.y = scratch;
    launch(write_patches, blocks_for(part.batch * patch_rows(conv) * pixels_of(conv)),
           kBlockThreads, stream, part);
    part.y = advanced(conv.y, conv.element, done * result_size);
    multiply_patches(part, scratch, stream);
  }
}

}  // namespace rw::cuda
