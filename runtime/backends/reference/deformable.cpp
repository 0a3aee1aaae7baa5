// DeformConv: a convolution each of whose taps reads at an offset of its own.

#include <cmath>

#include "runtime/backends/reference/convolution.h"
#include "runtime/backends/reference/op_table.h"
#include "runtime/backends/reference/product.h"
#include "runtime/backends/reference/window.h"

namespace rw::reference {
namespace {

/// Calls `visit(element, weight)` for each corner around `point` that lies inside the image.
template <class T, class Visit>
void for_each_corner(IntSpan image, const T* point, int64_t element, T weight, const Visit& visit) {
  if (image.empty()) return visit(element, weight);
  if (!(*point > -1 && *point < static_cast<T>(image[0]))) return;
  const auto low = static_cast<int64_t>(std::floor(*point));
  const T share = *point - static_cast<T>(low);
  for (int64_t at = std::max<int64_t>(low, 0); at <= low + 1 && at < image[0]; ++at) {
    for_each_corner(image.subspan(1), point + 1, element * image[0] + at,
                    weight * (at == low ? 1 - share : share), visit);
  }
}

/// Writes [planes, taps, positions], what each tap reads of planes that share their offsets.
/// `offsets` is [taps, rank, positions], and `mask`, unless null, [taps, positions].
template <class T>
void unfold_deformed(const OpCall& call, const Window& window, const T* in, int64_t planes,
                     const T* offsets, const T* mask, T* columns) {
  const int64_t rank = std::ssize(window.image), plane = element_count(window.image);
  const int64_t taps = element_count(window.kernel), positions = element_count(window.positions);
  std::fill_n(columns, planes * taps * positions, T{0});
  call.parallel(taps * positions, 8 * planes, [&](int64_t begin, int64_t end) {
    std::array<T, kMaxRank> point;
    for (int64_t i = begin; i < end; ++i) {
      const T* offset = offsets + i / positions * rank * positions + i % positions;
      for (int64_t axis = rank, tap = i / positions, position = i % positions; axis-- > 0;) {
        const int64_t regular = position % window.positions[axis] * window.strides[axis] +
                                tap % window.kernel[axis] * window.dilations[axis] -
                                window.before[axis];
        point[axis] = static_cast<T>(regular) + offset[axis * positions];
        tap /= window.kernel[axis];
        position /= window.positions[axis];
      }
      const auto add = [&](int64_t element, T weight) {
        for (int64_t p = 0; p < planes; ++p) {
          columns[p * taps * positions + i] += weight * in[p * plane + element];
        }
      };
      for_each_corner(window.image, point.data(), 0, mask ? mask[i] : T{1}, add);
    }
  });
}

template <class T>
void convolve_deformed(OpCall& call) {
  const TensorView &x = call.input(0), &w = call.input(1);
  const Dims sizes = convolution_sizes(call, x.sizes, w.sizes);
  const Window window = Window::sliding(call, x.sizes.subspan(2), w.sizes.subspan(2));
  const int64_t batch = x.sizes[0], channels = x.sizes[1], filters = w.sizes[0];
  const int64_t groups = call.int_attribute("group", 1);
  const int64_t parts = checked_extent(call.int_attribute("offset_group", 1), "'offset_group'");
  if (parts < 1 || channels % parts != 0) {
    fail("{} channels do not make {} offset groups", channels, parts);
  }
  const int64_t rank = x.rank() - 2, plane = element_count(window.image);
  const int64_t taps = element_count(window.kernel), positions = element_count(window.positions);
  call.require_sizes(2,
                     Dims{batch, element_count(Dims{parts, taps, rank})}.append(window.positions));
  if (call.has(3)) call.require_sizes(3, Dims{filters});
  if (call.has(4)) call.require_sizes(4, Dims{batch, parts * taps}.append(window.positions));
  T* out = call.write<T>(0, x.dtype, sizes);
  if (element_count(sizes) == 0) return;
  const T *in = call.read<T>(0), *weights = call.read<T>(1), *offsets = call.read<T>(2);
  const T* bias = call.has(3) ? call.read<T>(3) : nullptr;
  const T* mask = call.has(4) ? call.read<T>(4) : nullptr;
  T* columns = call.scratch<T>(Dims{channels, taps, positions});
  const int64_t planes = channels / parts, depth = channels / groups * taps;
  for (int64_t sample = 0; sample < batch; ++sample, out += filters * positions) {
    for (int64_t part = 0; part < parts; ++part) {
      const int64_t first = (sample * parts + part) * taps * positions;
      unfold_deformed(call, window, in + (sample * channels + part * planes) * plane, planes,
                      offsets + first * rank, mask ? mask + first : nullptr,
                      columns + part * planes * taps * positions);
    }
    matmul<T>(call, weights, Dims{groups, filters / groups, depth}, columns,
              Dims{groups, depth, positions}, out);
    for (int64_t i = 0; bias && i < filters * positions; ++i) out[i] += bias[i / positions];
  }
}

void deform_conv(OpCall& call) {
  with_float(call.input(0).dtype, [&]<class T>(T) { convolve_deformed<T>(call); });
}

}  // namespace

OpEntries deformable_ops() { return {{"DeformConv", deform_conv}}; }

}  // namespace rw::reference
