// Convolutions and pools.

#include <algorithm>

#include "engine/ops/standard/families.h"

namespace rw {
namespace {

/// A window that slides over the axes after the first two.
struct SlidingWindow {
  SlidingWindow(const Inference& in, Shape kernel_sizes) : kernel(std::move(kernel_sizes)) {
    if (in.given<Ints>("kernel_shape")) {
      const Ints given = per_axis(in, "kernel_shape", kernel.size(), 1);
      for (size_t axis = 0; axis < kernel.size(); ++axis) {
        kernel[axis] = same_size(given[axis], kernel[axis], "'kernel_shape' and the weights");
      }
    }
    strides = per_axis(in, "strides", kernel.size(), 1);
    dilations = per_axis(in, "dilations", kernel.size(), 1);
    const std::string* automatic = in.given<std::string>("auto_pad");
    same = automatic && automatic->starts_with("SAME");
    const bool valid = automatic && *automatic == "VALID";
    pads = valid ? Ints(2 * kernel.size()) : per_axis(in, "pads", 2 * kernel.size(), 0);
  }

  /// A list attribute whose default and least value are both `least`.
  static Ints per_axis(const Inference& in, std::string_view name, size_t count, int64_t least) {
    const Ints* given = in.given<Ints>(name);
    if (!given) return Ints(count, least);
    if (given->size() != count) fail("'{}' needs {} entries, not {}", name, count, given->size());
    if (std::ranges::any_of(*given, [&](int64_t entry) { return entry < least; })) {
      fail("each entry of '{}' must be at least {}", name, least);
    }
    return *given;
  }

  Dim extent(size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  Dim padding(size_t axis) const { return Dim(pads[axis]) + pads[kernel.size() + axis]; }

  /// How many places the window takes along an axis of `size`.
  Dim places(size_t axis, Dim size, bool round_up) const {
    const int64_t stride = strides[axis];
    if (same) return ceil_div(size, stride);
    const Dim room = size + padding(axis) - extent(axis);
    if (!round_up) return floor_div(room, stride) + 1;
    // The last window must start before the padding at the end.
    return min(ceil_div(room, stride) + 1, ceil_div(size + pads[axis], stride));
  }

  /// The size that gives `count` places.
  Dim covered(size_t axis, Dim count) const {
    if (same) return count * strides[axis];
    return (count - 1) * strides[axis] + extent(axis) - padding(axis);
  }

  Shape kernel;
  Ints strides, dilations, pads;
  bool same = false;
};

/// The shapes of the input and the weights, of one rank.
std::optional<std::pair<Shape, Shape>> convolution_operands(const Inference& in, size_t weights) {
  const Shape* known = in.shape(0, 3) ? in.shape(0) : in.shape(weights, 3);
  if (!known) return std::nullopt;
  const size_t rank = known->size();
  if (in.integer("group") < 1) fail("'group' must be at least 1");
  return std::pair(in.shape(0) ? *in.shape(0) : unknown_shape(rank),
                   in.shape(weights, rank, rank) ? *in.shape(weights) : unknown_shape(rank));
}

void check_convolution_bias(const Inference& in, size_t slot, Dim channels) {
  if (const Shape* bias = in.shape(slot, 1, 1)) {
    same_size(bias->front(), channels, "the bias's size and the result's channels");
  }
}

void infer_convolution_with(Inference& in, size_t weights_slot, std::optional<size_t> bias_slot) {
  auto operands = convolution_operands(in, weights_slot);
  if (!operands) return;
  auto& [shape, weights] = *operands;
  const int64_t groups = in.integer("group");
  same_size(shape[1], weights[1] * groups, "the channels of the input and the weights");
  if (weights[0].is_constant() && weights[0].value() % groups != 0) {
    fail("{} filters cannot form {} groups", weights[0].value(), groups);
  }
  shape[1] = weights[0];
  if (bias_slot) check_convolution_bias(in, *bias_slot, shape[1]);
  const SlidingWindow window(in, {weights.begin() + 2, weights.end()});
  for (size_t axis = 2; axis < shape.size(); ++axis) {
    shape[axis] = window.places(axis - 2, shape[axis], false);
    in.require(shape[axis], {1, INT64_MAX});
  }
  in.set_shape(std::move(shape));
}

void infer_conv_transpose(Inference& in) {
  auto operands = convolution_operands(in, 1);
  if (!operands) return;
  auto& [shape, weights] = *operands;
  same_size(shape[1], weights[0], "the channels of the input and the weights");
  shape[1] = weights[1] * in.integer("group");
  check_convolution_bias(in, 2, shape[1]);
  const SlidingWindow window(in, {weights.begin() + 2, weights.end()});
  const size_t count = shape.size() - 2;
  const Ints extra = SlidingWindow::per_axis(in, "output_padding", count, 0);
  const Ints* fixed = in.given<Ints>("output_shape");
  if (fixed && fixed->size() != count && fixed->size() != shape.size()) {
    fail("'output_shape' needs {} entries, not {}", count, fixed->size());
  }
  for (size_t axis = 0; axis < count; ++axis) {
    Dim& size = shape[axis + 2];
    if (fixed) {
      size = (*fixed)[fixed->size() - count + axis];
    } else if (!window.same) {
      size = window.covered(axis, size) + extra[axis];
    } else {
      // Runtimes disagree when the window is too short to reach that far.
      const bool reaches =
          provably_less_equal(window.strides[axis], window.extent(axis) + extra[axis]);
      size = reaches ? window.covered(axis, size) : Dim::unknown();
    }
  }
  in.set_shape(std::move(shape));
}

std::pair<Shape, SlidingWindow> pool_operand(const Inference& in) {
  const Ints& kernel = *in.given<Ints>("kernel_shape");
  const size_t rank = kernel.size() + 2;
  return {in.shape(0, rank, rank) ? *in.shape(0) : unknown_shape(rank),
          SlidingWindow(in, {kernel.begin(), kernel.end()})};
}

void infer_pool(Inference& in) {
  auto [shape, window] = pool_operand(in);
  for (size_t axis = 2; axis < shape.size(); ++axis) {
    shape[axis] = window.places(axis - 2, shape[axis], in.integer("ceil_mode") != 0);
  }
  if (in.node.output(1)) in.set_shape(shape, 1);
  in.set_shape(std::move(shape));
}

void infer_max_unpool(Inference& in) {
  auto [shape, window] = pool_operand(in);
  for (size_t axis = 2; axis < shape.size(); ++axis) {
    shape[axis] = window.covered(axis - 2, shape[axis]);
  }
  if (in.has(2)) shape = in.elements(2) ? *in.elements(2) : unknown_shape(shape.size());
  in.set_shape(std::move(shape));
}

void infer_global_pool(Inference& in) {
  if (!in.shape(0, 2)) return;
  Shape shape = *in.shape(0);
  std::fill(shape.begin() + 2, shape.end(), 1);
  in.set_shape(std::move(shape));
}

#define RW_WINDOW "strides: ints = ones(), pads: ints = no_pads(), dilations: ints = ones(), "
#define RW_AUTO_PAD "auto_pad: {NOTSET SAME_UPPER SAME_LOWER VALID} = NOTSET, "
#define RW_CONVOLUTION RW_WINDOW RW_AUTO_PAD "kernel_shape: ints = kernel(), group: int = 1"
#define RW_POOL RW_WINDOW RW_AUTO_PAD "kernel_shape: ints!, ceil_mode: int = 0"

constexpr StandardOps kConvolutionOps[] = {
    {"Conv@1 (X: T=float, W: T, B?: T; " RW_CONVOLUTION ") -> Y: T",
     [](Inference& in) { infer_convolution_with(in, 1, 2); }},
    {"ConvInteger@10 (x: T=byte, w: U=byte, x_zero_point?: T, w_zero_point?: U; " RW_CONVOLUTION
     ") -> y: i32",
     [](Inference& in) { infer_convolution_with(in, 1, std::nullopt); }},
    {"QLinearConv@10 (x: T=byte, x_scale: f32, x_zero_point: T, w: U=byte, w_scale: f32, "
     "w_zero_point: U, y_scale: f32, y_zero_point: V=byte, B?: i32; " RW_CONVOLUTION ") -> y: V",
     [](Inference& in) { infer_convolution_with(in, 3, 8); }},
    {"DeformConv@19 (X: T=float, W: T, offset: T, B?: T, mask?: T; " RW_WINDOW
     "kernel_shape: ints = kernel(), group: int = 1, offset_group: int = 1) -> Y: T",
     [](Inference& in) { infer_convolution_with(in, 1, 3); }},
    {"ConvTranspose@1 (X: T=float, W: T, B?: T; " RW_CONVOLUTION
     ", output_padding: ints = zeros(), output_shape: ints) -> Y: T",
     infer_conv_transpose},
    {"AveragePool@1 (X: T=float; " RW_POOL ", count_include_pad: int = 0) -> Y: T", infer_pool},
    {"LpPool@1 (X: T=float; " RW_POOL ", p: int = 2) -> Y: T", infer_pool},
    {"MaxPool@1 (X: T=float|byte; " RW_POOL ", storage_order: int = 0) -> Y: T, Indices?: i64",
     infer_pool},
    {"MaxUnpool@9 (X: T=float, I: i64, output_shape?: i64; kernel_shape: ints!, "
     "strides: ints = ones(), pads: ints = no_pads()) -> output: T",
     infer_max_unpool},
    {"GlobalAveragePool@1 GlobalMaxPool@1 (X: T=float) -> Y: T", infer_global_pool},
    {"GlobalLpPool@1 (X: T=float; p: int = 2) -> Y: T", infer_global_pool},
};

#undef RW_WINDOW
#undef RW_AUTO_PAD
#undef RW_CONVOLUTION
#undef RW_POOL

}  // namespace

OpFamily convolution_family() { return kConvolutionOps; }

}  // namespace rw
