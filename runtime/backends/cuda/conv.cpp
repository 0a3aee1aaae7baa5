// Conv and rw.ConvAdd, along one or two axes.

#include "kernels/cuda/conv.h"

#include "kernels/cuda/map.h"
#include "runtime/backends/cuda/binding.h"
#include "runtime/calls/window.h"

namespace rw::cuda {
namespace {

Conv::Axis describe_axis(const WindowAxis& axis, Launcher& launcher) {
  // A residual may have broadcast a single pixel, which is then not the result's size.
  launcher.require(axis.is_exact() && axis.pad_before <= INT32_MAX);
  const auto narrow = [](int64_t size) { return static_cast<int>(size); };
  return {narrow(axis.input),  narrow(axis.output),   narrow(axis.kernel),
          narrow(axis.stride), narrow(axis.dilation), narrow(axis.pad_before)};
}

void walk_conv(const calls::Conv& layer, const KernelCall& call, Launcher& launcher) {
  const TensorView x = call.input(layer.x), w = call.input(layer.w), y = call.output();
  const TensorView bias = call.input(layer.bias), residual = call.input(layer.residual);
  const int64_t groups = layer.groups;
  if (!launcher.require(groups > 0 && groups <= x.size(1) && x.size(1) == w.size(1) * groups &&
                        w.size(0) % groups == 0 && x.count() > 0 && w.count() > 0 &&
                        x.size(0) == y.size(0) && w.size(0) == y.size(1))) {
    return;
  }
  Conv conv{*element_of(y.dtype), static_cast<int>(x.size(0)), static_cast<int>(x.size(1)),
            static_cast<int>(w.size(0)), static_cast<int>(groups)};
  const Window window = layer.window.over(x.sizes, y.sizes);
  conv.down = describe_axis(window.rows, launcher);
  conv.across = describe_axis(window.columns, launcher);
  conv.x = x.data;
  conv.w = w.data;
  conv.y = y.data;
  const int64_t depth = w.count() / w.size(0);
  launcher.plan.flops = 2.0 * static_cast<double>(y.count()) * static_cast<double>(depth);
  void* scratch = launcher.take_scratch(scratch_bytes(conv));
  if (launcher.stream()) cuda::run(conv, scratch, *launcher.stream());
  if (!bias && !residual && layer.activation.kind == Activation::None) return;

  const int64_t per_filter[] = {bias.count(), 1, 1};
  const TensorView column{bias.dtype, SizeSpan(per_filter).first(x.rank() - 1), bias.data};
  launcher.start(Map{Map::Sum,
                     layer.activation,
                     launcher.extents(y.sizes),
                     {launcher.operand(y), launcher.operand(column, y.sizes),
                      launcher.operand(residual, y.sizes), launcher.operand(y)}});
}

std::unique_ptr<Kernel> bind_conv(NodeInfo& node, const calls::Conv& layer) {
  if (!computes_floats(node)) return nullptr;
  return kernel_of(
      [=](const KernelCall& call, Launcher& launcher) { walk_conv(layer, call, launcher); });
}

}  // namespace

void add_conv_kernels(KernelRegistry& registry) {
  add_kernel(registry, {"Conv", "rw.ConvAdd"}, "cuda_conv", bind_conv);
}

}  // namespace rw::cuda
