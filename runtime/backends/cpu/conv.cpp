// Convolution with constant weights, along one or two axes.

#include "kernels/cpu/conv.h"
#include "engine/base/error.h"
#include "kernels/cpu/blas.h"
#include "runtime/backends/cpu/image_call.h"
#include "runtime/calls/window.h"

namespace rw::cpu {
namespace {

class ConvKernel final : public FloatKernel, public LayoutUser {
 public:
  ConvKernel(NodeInfo& node, calls::Conv conv)
      : conv_(std::move(conv)), use_blas_(node.matmul_choice() == MatMulChoice::Blas) {
    image_inputs = 1U << conv_.x | (node.input(conv_.residual) ? 1U << conv_.residual : 0);
    image_output = true;
    if (use_blas_) load_blas();
    pack(node);
    node.release_constant(conv_.w);
    keep_type(conv_.w);
  }

 private:
  void pack(NodeInfo& node) {
    const int64_t groups = conv_.groups;
    const int64_t filters = node.input(conv_.w).dim(0);
    Window window = conv_.window.over(node.input(conv_.x).dims, node.output().dims);
    window.channels = node.input(conv_.w).dim(1) * groups;
    const bool rounds = node.precision() == Precision::BF16 && simd().has_bf16_dot && !use_blas_;
    const Step step = rounds ? Step::Bf16Dot : Step::Fma;
    const ConvMethod method = choose_conv_method(window, filters, groups, step);
    const auto make = [&]() -> std::shared_ptr<const void> {
      const TensorView w = node.constant(conv_.w);
      std::vector<float> wide(w.dtype == DType::F32 ? 0 : w.count());
      simd().widen(*element_of(w.dtype), w.data, wide.data(), std::ssize(wide));
      return std::make_shared<ConvWeights>(method, wide.empty() ? w.as<float>() : wide.data(),
                                           window, filters, groups, node.workers().pool(), step);
    };
    const std::string form = std::string(name(method)) + " in groups: " + std::to_string(groups);
    weights_ = std::static_pointer_cast<const ConvWeights>(node.shared_form(conv_.w, form, make));
    channels_ = window.channels;
  }

  std::optional<KernelPlan> plan_f32(const KernelCall& call) const override {
    const ImageCall images(call, *this);
    const Conv conv = describe(call, images);
    const TensorView bias = call.input(conv_.bias);
    if (conv.window.channels != channels_ || (bias && bias.count() != weights_->filters)) {
      return std::nullopt;
    }
    if (!conv.window.rows.is_exact() || !conv.window.columns.is_exact()) {
      if (!channels_last_inputs && !channels_last_output) return std::nullopt;
      fail("the convolution's result does not have the sizes that were inferred for it");
    }
    const auto depth =
        static_cast<double>(call.input(conv_.w).count()) / static_cast<double>(weights_->filters);
    return KernelPlan{images.scratch_used() + scratch_bytes(conv, call.workers->count()),
                      2 * static_cast<double>(call.output().count()) * depth,
                      name(weights_->method),
                      weights_->method == ConvMethod::Direct ? image_inputs & ~(1U << conv_.x) : 0};
  }

  void run_f32(const KernelCall& call) const override {
    const ImageCall images(call, *this);
    images.read_inputs();
    cpu::run(describe(call, images), images.free_scratch(), call.workers->pool());
    images.write_output();
  }

  Conv describe(const KernelCall& call, const ImageCall& images) const {
    return {.window = conv_.window.over(call.input(conv_.x).sizes, call.output().sizes),
            .weights = weights_.get(),
            .x = images.input(conv_.x),
            .bias = call.input(conv_.bias).as<float>(),
            .residual = call.input(conv_.residual) ? images.input(conv_.residual) : nullptr,
            .y = images.output(),
            .activation = conv_.activation,
            .use_blas = use_blas_};
  }

  const char* name(ConvMethod method) const {
    if (weights_ && weights_->step != Step::Fma)
      return method == ConvMethod::Direct ? "bf16_conv" : "bf16_winograd_2x2";
    switch (method) {
      case ConvMethod::Depthwise: return "depthwise_conv";
      case ConvMethod::Winograd2: return use_blas_ ? "openblas_winograd_2x2" : "winograd_2x2";
      case ConvMethod::Winograd4: return use_blas_ ? "openblas_winograd_4x4" : "winograd_4x4";
      default: return use_blas_ ? "openblas_conv" : "direct_conv";
    }
  }

  calls::Conv conv_;
  bool use_blas_;
  std::shared_ptr<const ConvWeights> weights_;
  int64_t channels_ = 0;
};

std::unique_ptr<Kernel> bind_conv(NodeInfo& node, const calls::Conv& conv) {
  if (!computes_in_f32(node) || !node.input(conv.w).is_constant ||
      (node.input(conv.residual) && !conv.residual_fits(node)))
    return nullptr;
  return std::make_unique<ConvKernel>(node, conv);
}

}  // namespace

void add_conv_kernels(KernelRegistry& registry) {
  calls::add_decoded(registry, {"Conv", "rw.ConvAdd"}, "conv", bind_conv);
}

}  // namespace rw::cpu
