#include "kernels/cuda/conv.h"
#include "kernels/cuda/elements.h"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/layout.h"
#include "kernels/cuda/padded_product.h"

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

struct Patches {
  Conv conv;
  /// The sides of each group's matrix, with their padding.
  int depth, pixels;
};

/// Writes `y[batch, groups, depth, pixels]`, where the depth runs along channels and then taps.
__global__ void __launch_bounds__(kBlockThreads) write_patches(const __grid_constant__ Patches p) {
  const Conv& c = p.conv;
  const int taps = c.down.kernel * c.across.kernel, channels = c.channels / c.groups;
  const Index at = Index{blockIdx.x} * blockDim.x + threadIdx.x, line = at / p.pixels;
  const Index matrix = line / p.depth;
  if (matrix >= Index{c.batch} * c.groups) return;
  const int row = static_cast<int>(line % p.depth), pixel = static_cast<int>(at % p.pixels);
  const bool is_padding = row / taps >= channels || pixel >= c.down.output * c.across.output;
  store(c.y, c.element, at,
        is_padding ? 0 : tap_value(c, matrix * channels + row / taps, pixel, row % taps));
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

/// That of the first group, with the patches at `c.x`.
Product patch_product(const Conv& c) {
  Product p{c.element, c.batch, c.filters / c.groups, patch_rows(c) / c.groups, pixels_of(c)};
  const Product wide = padded(p);
  p.x = {const_cast<void*>(c.w), 0};
  p.w = {const_cast<void*>(c.x), c.groups * wide.depth * wide.columns, false, needs_padding(p)};
  p.y = {c.y, c.filters * p.columns};
  return p;
}

bool is_own_patches(const Conv& c) {
  const auto is_plain = [](const Conv::Axis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad == 0 && axis.input == axis.output;
  };
  return is_plain(c.down) && is_plain(c.across) && !needs_padding(patch_product(c));
}

int images_at_once(const Conv& c) {
  const Index fitting = kPatchElements / (patch_rows(c) * pixels_of(c));
  return fitting >= c.batch ? c.batch : fitting > 1 ? static_cast<int>(fitting) : 1;
}

/// With room for the alignment of what follows.
Index patch_elements(const Conv& c) {
  return round_up(images_at_once(c) * patch_product(c).w.batch_stride, 128);
}

void multiply_patches(const Conv& c, void* scratch, const Stream& stream) {
  Product p = patch_product(c);
  for (int group = 0; group < c.groups; ++group) {
    run_padded(p, scratch, stream);
    p.x.data = advanced(p.x.data, c.element, p.rows * p.depth);
    p.w.data = advanced(p.w.data, c.element, p.w.batch_stride / c.groups);
    p.y.data = advanced(p.y.data, c.element, p.rows * p.columns);
  }
}

}  // namespace

size_t scratch_bytes(const Conv& conv) {
  if (is_depthwise(conv) || is_own_patches(conv)) return 0;
  Product product = patch_product(conv);
  product.batch = images_at_once(conv);
  return patch_elements(conv) * size_of(conv.element) + scratch_bytes(product);
}

void run(const Conv& conv, void* scratch, const Stream& stream) {
  const Index result_size = conv.filters * pixels_of(conv);
  if (is_depthwise(conv)) {
    return launch(convolve_planes, blocks_for(conv.batch * result_size), kBlockThreads, stream,
                  conv);
  }
  if (is_own_patches(conv)) return multiply_patches(conv, nullptr, stream);
  const Index image_size = Index{conv.channels} * conv.down.input * conv.across.input;
  const Product wide = padded(patch_product(conv));
  Conv part = conv;
  for (int done = 0; done < conv.batch; done += part.batch) {
    part.batch = conv.batch - done;
    part.batch = images_at_once(part);
    part.x = advanced(conv.x, conv.element, done * image_size);
    part.y = scratch;
    launch(write_patches, blocks_for(part.batch * wide.w.batch_stride), kBlockThreads, stream,
           Patches{part, static_cast<int>(wide.depth), static_cast<int>(wide.columns)});
    part.x = scratch;
    part.y = advanced(conv.y, conv.element, done * result_size);
    multiply_patches(part, advanced(scratch, conv.element, patch_elements(conv)), stream);
  }
}

}  // namespace rw::cuda
