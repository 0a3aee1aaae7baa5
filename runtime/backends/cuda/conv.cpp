#include "kernels/cuda/conv.h"

#include <algorithm>

#include "kernels/cuda/map.h"
#include "runtime/backends/cuda/binding.h"

namespace rw::cuda {
namespace {

/// Conv and rw.ConvAdd, along one or two axes.
class ConvKernel final : public DeviceKernel {
 public:
  ConvKernel(const NodeInfo& node, Activation activation)
      : activation_(activation),
        groups_(node.integer("group").value_or(1)),
        padding_(node.text("auto_pad").value_or("NOTSET")),
        strides_(node.integers("strides").value_or(std::vector<int64_t>())),
        dilations_(node.integers("dilations").value_or(std::vector<int64_t>())),
        pads_(node.integers("pads").value_or(std::vector<int64_t>())) {}

 private:
  Conv::Axis describe_axis(const KernelCall& call, size_t which, Launcher& launcher) const {
    const auto listed = [&](const std::vector<int64_t>& list, int64_t fallback) {
      const int64_t value = which < list.size() ? list[which] : fallback;
      return launcher.require(value >= 0 && value <= INT32_MAX) ? static_cast<int>(value) : 0;
    };
    const auto size = [&](const TensorView& view) {
      return static_cast<int>(view.sizes[2 + which]);
    };
    Conv::Axis axis{size(call.input(0)), size(call.output()),   size(call.input(1)),
                    listed(strides_, 1), listed(dilations_, 1), listed(pads_, 0)};
    const Index reach =
        Index{axis.output - 1} * axis.stride + Index{axis.kernel - 1} * axis.dilation;
    if (padding_.starts_with("SAME")) {
      const Index total = std::max<Index>(reach + 1 - axis.input, 0);
      launcher.require(total <= INT32_MAX);
      axis.pad = static_cast<int>((total + (padding_ == "SAME_LOWER" ? 1 : 0)) / 2);
    } else {
      // A residual may have broadcast a single pixel, which is then not the result's size.
      const size_t after = which + call.output().rank() - 2;
      launcher.require(reach - axis.pad - axis.input < (after < pads_.size() ? pads_[after] : 0));
    }
    return axis;
  }

  void walk(const KernelCall& call, Launcher& launcher) const override {
    const TensorView x = call.input(0), w = call.input(1), bias = call.input(2), y = call.output();
    if (!launcher.require(groups_ > 0 && groups_ <= x.size(1) && x.size(1) == w.size(1) * groups_ &&
                          w.size(0) % groups_ == 0 && x.count() > 0 && w.count() > 0 &&
                          x.size(0) == y.size(0) && w.size(0) == y.size(1))) {
      return;
    }
    Conv conv{*element_of(y.dtype), static_cast<int>(x.size(0)), static_cast<int>(x.size(1)),
              static_cast<int>(w.size(0)), static_cast<int>(groups_)};
    if (x.rank() == 4) conv.down = describe_axis(call, 0, launcher);
    conv.across = describe_axis(call, x.rank() - 3, launcher);
    conv.x = x.data;
    conv.w = w.data;
    conv.y = y.data;
    const int64_t depth = w.count() / w.size(0);
    launcher.plan.flops = 2.0 * static_cast<double>(y.count()) * static_cast<double>(depth);
    void* scratch = launcher.take_scratch(scratch_bytes(conv));
    if (launcher.stream()) cuda::run(conv, scratch, *launcher.stream());
    if (!bias && !call.input(3) && activation_.kind == Activation::None) return;

    const int64_t per_filter[] = {bias.count(), 1, 1};
    const TensorView column{bias.dtype, SizeSpan(per_filter).first(x.rank() - 1), bias.data};
    launcher.start(Map{Map::Sum,
                       activation_,
                       launcher.extents(y.sizes),
                       {launcher.operand(y), launcher.operand(column, y.sizes),
                        launcher.operand(call.input(3), y.sizes), launcher.operand(y)}});
  }

  Activation activation_;
  int64_t groups_;
  std::string padding_;
  std::vector<int64_t> strides_, dilations_, pads_;
};

std::unique_ptr<Kernel> bind_conv(NodeInfo& node) {
  const std::optional<Activation> activation = fused_activation<Activation>(node);
  const int rank = node.output().rank();
  if (!computes_floats(node) || !activation || (rank != 3 && rank != 4) ||
      node.input(0).rank() != rank || node.input(1).rank() != rank) {
    return nullptr;
  }
  return std::make_unique<ConvKernel>(node, *activation);
}

}  // namespace

void add_conv_kernels(KernelRegistry& registry) {
  add_kernel(registry, {"Conv", "rw.ConvAdd"}, "cuda_conv", bind_conv, Extension::Activation);
}

}  // namespace rw::cuda
