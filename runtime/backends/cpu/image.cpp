// Convolution and pooling in one or two dimensions.

#include <algorithm>

#include "engine/base/error.h"
#include "kernels/cpu/blas.h"
#include "kernels/cpu/conv.h"
#include "kernels/cpu/movement.h"
#include "runtime/backends/cpu/binding.h"
#include "runtime/interface/layout_user.h"

namespace rw::cpu {
namespace {

/// A node's window attributes. The image's sizes come with each call.
class WindowSettings {
 public:
  WindowSettings(const NodeInfo& node, const std::vector<int64_t>& kernel)
      : auto_pad_(node.text("auto_pad").value_or("NOTSET")) {
    const size_t count = kernel.size();
    const auto list = [&](std::string_view name, size_t size, int64_t fallback) {
      std::vector<int64_t> values = node.integers(name).value_or(std::vector<int64_t>{});
      values.resize(size, fallback);
      return values;
    };
    const std::vector<int64_t> strides = list("strides", count, 1);
    const std::vector<int64_t> dilations = list("dilations", count, 1);
    std::vector<int64_t> pads = list("pads", 2 * count, 0);
    if (auto_pad_ != "NOTSET") std::ranges::fill(pads, 0);
    for (size_t i = 0; i < count; ++i) {
      (i + 1 == count ? window_.columns : window_.rows) =
          WindowAxis{1, 1, kernel[i], strides[i], dilations[i], pads[i], pads[count + i]};
    }
    // Far past any real window, and small enough that sizes made from them cannot overflow.
    const auto within = [](const std::vector<int64_t>& values, int64_t least) {
      return std::ranges::all_of(values, [=](int64_t v) { return v >= least && v <= 1 << 14; });
    };
    is_usable_ = within(kernel, 1) && within(strides, 1) && within(dilations, 1) && within(pads, 0);
  }

  bool is_usable() const { return is_usable_; }

  Window window(SizeSpan x, SizeSpan y) const {
    Window window = window_;
    window.batch = x[0];
    window.channels = x[1];
    if (x.size() == 4) place(window.rows, x[2], y[2]);
    place(window.columns, x.back(), y.back());
    return window;
  }

 private:
  void place(WindowAxis& axis, int64_t input, int64_t output) const {
    axis.input = input;
    axis.output = output;
    if (!auto_pad_.starts_with("SAME")) return;
    const int64_t total = std::max<int64_t>((output - 1) * axis.stride + axis.reach() - input, 0);
    axis.pad_before = auto_pad_ == "SAME_UPPER" ? total / 2 : total - total / 2;
    axis.pad_after = total - axis.pad_before;
  }

  std::string auto_pad_;
  Window window_;
  bool is_usable_;
};

/// Whether the axis has as many outputs as there are windows.
bool is_exact(const WindowAxis& axis) {
  const int64_t spare = axis.pad_before + axis.input + axis.pad_after - axis.reach();
  return spare >= 0 && axis.output == spare / axis.stride + 1;
}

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

class ConvKernel final : public FloatKernel, public LayoutUser {
 public:
  enum Slot : size_t { X, W, Bias, Residual };

  ConvKernel(NodeInfo& node, WindowSettings settings, const Activation& activation)
      : settings_(std::move(settings)),
        activation_(activation),
        use_blas_(node.matmul_choice() == MatMulChoice::Blas) {
    image_inputs = 1U << X | (node.input(Residual) ? 1U << Residual : 0);
    image_output = true;
    if (use_blas_) load_blas();
    pack(node);
    node.release_constant(W);
    keep_type(W);
  }

 private:
  void pack(NodeInfo& node) {
    const int64_t groups = node.integer("group").value_or(1);
    const int64_t filters = node.input(W).dim(0);
    Window window = settings_.window(node.input(X).dims, node.output().dims);
    window.channels = node.input(W).dim(1) * groups;
    const ConvMethod method = choose_conv_method(window, filters, groups);
    const auto make = [&]() -> std::shared_ptr<const void> {
      const TensorView w = node.constant(W);
      std::vector<float> wide(w.dtype == DType::F32 ? 0 : w.count());
      simd().widen(*element_of(w.dtype), w.data, wide.data(), std::ssize(wide));
      return std::make_shared<ConvWeights>(method, wide.empty() ? w.as<float>() : wide.data(),
                                           window, filters, groups, node.workers().pool());
    };
    const std::string form = std::string(name(method)) + " in groups: " + std::to_string(groups);
    weights_ = std::static_pointer_cast<const ConvWeights>(node.shared_form(W, form, make));
    channels_ = window.channels;
  }

  std::optional<KernelPlan> plan_f32(const KernelCall& call) const override {
    const ImageCall images(call, *this);
    const Conv conv = describe(call, images);
    const TensorView bias = call.input(Bias);
    if (conv.window.channels != channels_ || (bias && bias.count() != weights_->filters)) {
      return std::nullopt;
    }
    if (!is_exact(conv.window.rows) || !is_exact(conv.window.columns)) {
      if (!channels_last_inputs && !channels_last_output) return std::nullopt;
      fail("the convolution's result does not have the sizes that were inferred for it");
    }
    const auto depth =
        static_cast<double>(call.input(W).count()) / static_cast<double>(weights_->filters);
    return KernelPlan{images.scratch_used() + scratch_bytes(conv, call.workers->count()),
                      2 * static_cast<double>(call.output().count()) * depth,
                      name(weights_->method),
                      weights_->method == ConvMethod::Direct ? image_inputs & 1U << Residual : 0};
  }

  void run_f32(const KernelCall& call) const override {
    const ImageCall images(call, *this);
    images.read_inputs();
    cpu::run(describe(call, images), images.free_scratch(), call.workers->pool());
    images.write_output();
  }

  Conv describe(const KernelCall& call, const ImageCall& images) const {
    return {.window = settings_.window(call.input(X).sizes, call.output().sizes),
            .weights = weights_.get(),
            .x = images.input(X),
            .bias = call.input(Bias).as<float>(),
            .residual = images.input(Residual),
            .y = images.output(),
            .activation = activation_,
            .use_blas = use_blas_};
  }

  const char* name(ConvMethod method) const {
    switch (method) {
      case ConvMethod::Depthwise: return "depthwise_conv";
      case ConvMethod::Winograd2: return use_blas_ ? "openblas_winograd_2x2" : "winograd_2x2";
      case ConvMethod::Winograd4: return use_blas_ ? "openblas_winograd_4x4" : "winograd_4x4";
      default: return use_blas_ ? "openblas_conv" : "direct_conv";
    }
  }

  WindowSettings settings_;
  Activation activation_;
  bool use_blas_;
  std::shared_ptr<const ConvWeights> weights_;
  int64_t channels_ = 0;
};

bool is_float_image(const NodeInfo& node) {
  const int rank = node.input(0).rank();
  return computes_in_f32(node) && (rank == 3 || rank == 4) && node.output().rank() == rank;
}

/// Whether the residual may have the convolution's own sizes, and certainly has the result's.
bool residual_fits(const NodeInfo& node, const WindowSettings& settings) {
  const std::vector<int64_t>& y = node.output().dims;
  const Window window = settings.window(node.input(ConvKernel::X).dims, y);
  const auto fits = [](const WindowAxis& axis) {
    return axis.input < 0 ? axis.output < 0 : is_exact(axis);
  };
  return node.input(ConvKernel::Residual).dims == y && y[0] == window.batch &&
         y[1] == node.input(ConvKernel::W).dim(0) && fits(window.rows) && fits(window.columns);
}

std::unique_ptr<Kernel> bind_conv(NodeInfo& node) {
  const ValueFacts& w = node.input(ConvKernel::W);
  const std::optional<Activation> activation = fused_activation<Activation>(node);
  if (!is_float_image(node) || !activation || !w.is_constant || product_of(w.dims) == 0)
    return nullptr;
  const WindowSettings settings(node, {w.dims.begin() + 2, w.dims.end()});
  if (!settings.is_usable()) return nullptr;
  if (node.input(ConvKernel::Residual) && !residual_fits(node, settings)) return nullptr;
  return std::make_unique<ConvKernel>(node, settings, *activation);
}

class PoolKernel final : public FloatKernel, public LayoutUser {
 public:
  PoolKernel(WindowOp op, WindowSettings settings) : op_(op), settings_(std::move(settings)) {
    image_inputs = 1;
    image_output = true;
  }

 private:
  std::optional<KernelPlan> plan_f32(const KernelCall& call) const override {
    return KernelPlan{ImageCall(call, *this).scratch_used()};
  }

  void run_f32(const KernelCall& call) const override {
    const ImageCall images(call, *this);
    images.read_inputs();
    pool_windows(op_, settings_.window(call.input(0).sizes, call.output().sizes), images.input(0),
                 images.output(), call.workers->pool());
    images.write_output();
  }

  WindowOp op_;
  WindowSettings settings_;
};

std::unique_ptr<Kernel> bind_pool(NodeInfo& node) {
  const std::optional<std::vector<int64_t>> kernel = node.integers("kernel_shape");
  if (!is_float_image(node) || !kernel || (node.output(1) && node.output(1).is_read))
    return nullptr;
  const WindowSettings settings(node, *kernel);
  if (!settings.is_usable()) return nullptr;
  const WindowOp average = node.integer("count_include_pad").value_or(0) != 0
                               ? WindowOp::AverageWithPadding
                               : WindowOp::Average;
  return std::make_unique<PoolKernel>(node.op() == "MaxPool" ? WindowOp::Max : average, settings);
}

}  // namespace

void add_image_kernels(KernelRegistry& registry) {
  registry.add(with_activation({"Conv", "conv", bind_conv}));
  registry.add(with_activation({"rw.ConvAdd", "conv", bind_conv}));
  registry.add({"MaxPool", "pool", bind_pool});
  registry.add({"AveragePool", "pool", bind_pool});
}

}  // namespace rw::cpu
