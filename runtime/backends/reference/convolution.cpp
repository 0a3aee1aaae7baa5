// Convolutions, as matrix products with the image laid out in columns, one for each position.

#include "runtime/backends/reference/convolution.h"

#include "kernels/window.h"
#include "runtime/backends/reference/op_table.h"
#include "runtime/backends/reference/product.h"
#include "runtime/backends/reference/window.h"

namespace rw::reference {
namespace {

/// A window's view of planes as columns: for each plane, a row for each tap.
class Columns {
 public:
  Columns(OpCall& call, const Window& window)
      : taps(element_count(window.kernel)),
        positions(element_count(window.positions)),
        plane(element_count(window.image)),
        runs_(window.runs(call)),
        step_(window.step()) {}

  /// Leaves alone what falls on padding.
  template <class T>
  void unfold(const T* image, int64_t planes, T* columns) const {
    for (int64_t p = 0; p < planes; ++p) {
      for (const Window::Run& run : runs_) {
        T* to = columns + (p * taps + run.tap) * positions + run.position;
        const T* from = image + p * plane + run.element;
        for (int64_t i = 0; i < run.length; ++i) to[i] = from[i * step_];
      }
    }
  }

  /// Adds to the image.
  template <class T>
  void fold(const T* columns, int64_t planes, T* image) const {
    for (int64_t p = 0; p < planes; ++p) {
      for (const Window::Run& run : runs_) {
        const T* from = columns + (p * taps + run.tap) * positions + run.position;
        T* to = image + p * plane + run.element;
        for (int64_t i = 0; i < run.length; ++i) to[i * step_] += from[i];
      }
    }
  }

  /// How many of `planes` to lay out at once, so that the columns stay of a modest size.
  int64_t planes_at_once(int64_t planes) const {
    return std::max<int64_t>(
        std::min((int64_t{1} << 20) / taps / std::max<int64_t>(positions, 1), planes), 1);
  }

  const int64_t taps, positions, plane;

 private:
  std::span<const Window::Run> runs_;
  int64_t step_;
};

[[noreturn]] void fail_on_weights(IntSpan x, IntSpan w, int64_t groups) {
  fail("weights {} do not fit input {} with group = {}", to_string(w), to_string(x), groups);
}

template <class T>
void add_channel_bias(OpCall& call, IntSpan sizes, T* out) {
  if (!call.has(2)) return;
  call.require_sizes(2, sizes.subspan(1, 1));
  const T* bias = call.read<T>(2);
  const Lanes lanes(sizes, 1);
  for (int64_t row = 0; row < lanes.outer * lanes.length && lanes.inner > 0; ++row) {
    const T shift = bias[row % lanes.length];
    for (T& element : std::span(out + row * lanes.inner, lanes.inner)) element += shift;
  }
}

void conv(OpCall& call) {
  const TensorView &x = call.input(0), &w = call.input(1);
  const Dims sizes = convolution_sizes(call, x.sizes, w.sizes);
  with_float(x.dtype, [&]<class T>(T) {
    T* out = call.write<T>(0, x.dtype, sizes);
    convolve(call, call.read<T>(0), x.sizes, call.read<T>(1), w.sizes, out);
    add_channel_bias(call, sizes, out);
  });
}

/// The window of the convolution that this one transposes: its image is our result.
Window transposed_window(const OpCall& call, IntSpan positions, IntSpan kernel) {
  Window window(call, positions, kernel);
  window.positions = positions;
  const std::string_view mode =
      call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  const IntSpan extra = call.ints_attribute("output_padding");
  IntSpan wanted = call.ints_attribute("output_shape");
  if (wanted.size() == positions.size() + 2) wanted = wanted.subspan(2);
  for (const IntSpan given : {extra, wanted}) {
    if (!given.empty() && given.size() != positions.size()) {
      fail("expected {} spatial sizes, found {}", positions.size(), to_string(given));
    }
  }
  for (size_t axis = 0; axis < positions.size(); ++axis) {
    const int64_t full = window.strides[axis] * (positions[axis] - 1) + window.reach(axis) +
                         (extra.empty() ? 0 : checked_extent(extra[axis], "'output_padding'"));
    int64_t& size = window.image[axis];
    if (wanted.empty() && !mode.starts_with("SAME")) {
      size = full - window.before[axis] - window.after[axis];
      continue;
    }
    size = wanted.empty() ? positions[axis] * window.strides[axis]
                          : checked_extent(wanted[axis], "'output_shape'");
    window.before[axis] = same_pads(full, size, mode == "SAME_UPPER").first;
  }
  return window;
}

void conv_transpose(OpCall& call) {
  const TensorView &x = call.input(0, 3), &w = call.input(1, 3);
  const int64_t groups = call.int_attribute("group", 1);
  if (groups < 1 || x.sizes[1] != w.sizes[0] || x.sizes[1] % groups != 0) {
    fail_on_weights(x.sizes, w.sizes, groups);
  }
  const int64_t ins = x.sizes[1] / groups, outs = w.sizes[1];
  const Window window = transposed_window(call, x.sizes.subspan(2), w.sizes.subspan(2));
  const Dims sizes = Dims{x.sizes[0], element_count(Dims{outs, groups})}.append(window.image);
  const Columns layout(call, window);
  const int64_t rows = outs * layout.taps, n = layout.positions;
  const int64_t chunk = layout.planes_at_once(outs);
  with_float(x.dtype, [&]<class T>(T) {
    const T* in = call.read<T>(0);
    T* out = call.write<T>(0, x.dtype, sizes);
    if (element_count(sizes) == 0) return;
    std::fill_n(out, element_count(sizes), T{0});
    const T* weights = transposed(call, call.read<T>(1), x.sizes[1], rows);
    T* columns = call.scratch<T>(Dims{chunk, layout.taps, n});
    for (int64_t part = 0; part < x.sizes[0] * groups; ++part) {
      for (int64_t first = 0; first < outs; first += chunk) {
        const int64_t planes = std::min(chunk, outs - first);
        std::fill_n(columns, planes * layout.taps * n, T{0});
        multiply_add<T>(
            call, planes * layout.taps, n, ins,
            {weights + first * layout.taps * x.sizes[1] + part % groups * ins, x.sizes[1]},
            {in + part * ins * n, n}, {columns, n});
        layout.fold(columns, planes, out + (part * outs + first) * layout.plane);
      }
    }
    add_channel_bias(call, sizes, out);
  });
  call.flops += 2.0 * static_cast<double>(x.count()) * static_cast<double>(rows);
}

void col2im(OpCall& call) {
  const TensorView& x = call.input(0, 3);
  element_count(call.integers(1));
  const Window window = Window::sliding(call, call.integers(1), call.integers(2));
  const Columns layout(call, window);
  const int64_t channels = x.sizes[1] / layout.taps;
  call.require_sizes(0, Dims{x.sizes[0], channels * layout.taps, layout.positions});
  const Dims sizes = Dims{x.sizes[0], channels}.append(window.image);
  auto* out = call.write<double>(0, x.dtype, sizes);
  std::fill_n(out, element_count(sizes), 0.0);
  layout.fold(call.read<double>(0), x.sizes[0] * channels, out);
}

}  // namespace

Dims convolution_sizes(const OpCall& call, IntSpan x, IntSpan w) {
  const int64_t groups = call.int_attribute("group", 1);
  if (x.size() < 3 || w.size() != x.size() || groups < 1 || x[1] % groups != 0 ||
      x[1] / groups != w[1] || w[0] % groups != 0) {
    fail_on_weights(x, w, groups);
  }
  return Dims{x[0], w[0]}.append(Window::sliding(call, x.subspan(2), w.subspan(2)).positions);
}

template <class T>
void convolve(OpCall& call, const T* x, IntSpan x_sizes, const T* w, IntSpan w_sizes, T* out) {
  const int64_t count = element_count(convolution_sizes(call, x_sizes, w_sizes));
  if (count == 0) return;
  std::fill_n(out, count, T{0});
  const Columns layout(call, Window::sliding(call, x_sizes.subspan(2), w_sizes.subspan(2)));
  const int64_t groups = call.int_attribute("group", 1), ins = w_sizes[1],
                outs = w_sizes[0] / groups;
  const int64_t depth = ins * layout.taps, n = layout.positions, chunk = layout.planes_at_once(ins);
  T* columns = call.scratch_filled(element_count(Dims{chunk, layout.taps, n}), T{0});
  for (int64_t part = 0; part < x_sizes[0] * groups; ++part) {
    for (int64_t first = 0; first < ins; first += chunk) {
      const int64_t planes = std::min(chunk, ins - first);
      layout.unfold(x + (part * ins + first) * layout.plane, planes, columns);
      multiply_add<T>(call, outs, n, planes * layout.taps,
                      {w + part % groups * outs * depth + first * layout.taps, depth}, {columns, n},
                      {out + part * outs * n, n});
    }
  }
  call.flops += 2.0 * static_cast<double>(count) * static_cast<double>(depth);
}

template void convolve(OpCall&, const uint64_t*, IntSpan, const uint64_t*, IntSpan, uint64_t*);

OpEntries convolution_ops() {
  return {{"Col2Im", col2im}, {"Conv", conv}, {"ConvTranspose", conv_transpose}};
}

}  // namespace rw::reference
