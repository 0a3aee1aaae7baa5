// Softmax, rotary embedding and means over the last axes.

#include "kernels/cpu/rows.h"

#include <algorithm>

#include "runtime/backends/cpu/binding.h"
#include "runtime/interface/layout_user.h"

namespace rw::cpu {
namespace {

class SoftmaxKernel final : public FloatKernel {
  std::optional<KernelPlan> plan_f32(const KernelCall&) const override {
    return KernelPlan{.overwritable_inputs = 1};
  }

  void run_f32(const KernelCall& call) const override {
    const TensorView y = call.output();
    softmax_rows(call.input(0).as<float>(), y.as<float>(), y.count() / y.size(-1), y.size(-1),
                 call.workers->pool());
  }
};

std::unique_ptr<Kernel> bind_softmax(NodeInfo& node) {
  const int64_t axis = node.integer("axis").value_or(-1);
  const int rank = node.output().rank();
  if (!computes_in_f32(node) || rank == 0 || (axis != -1 && axis != rank - 1)) return nullptr;
  return std::make_unique<SoftmaxKernel>();
}

class RotaryKernel final : public FloatKernel {
 public:
  explicit RotaryKernel(bool interleaved) : interleaved_(interleaved) {}

 private:
  std::optional<KernelPlan> plan_f32(const KernelCall& call) const override {
    return describe(call) ? std::optional(KernelPlan{}) : std::nullopt;
  }

  void run_f32(const KernelCall& call) const override {
    cpu::run(*describe(call), call.workers->pool());
  }

  std::optional<Rotary> describe(const KernelCall& call) const {
    const TensorView x = call.input(0);
    const TensorView cos = call.input(1);
    const TensorView sin = call.input(2);
    const int64_t width = cos.size(-1);
    Extents rows = *extents_of(x.sizes);
    rows.sizes[--rows.rank] = width;
    const SizeSpan rotated(rows.sizes.data(), x.rank());
    const std::optional<Strides> cos_strides = broadcast_strides(cos.sizes, rotated);
    const std::optional<Strides> sin_strides = broadcast_strides(sin.sizes, rotated);
    if (!cos_strides || !sin_strides || width == 0 || width % 2 != 0 || width > x.size(-1) ||
        sin.size(-1) != width) {
      return std::nullopt;
    }
    return Rotary{rows,
                  x.size(-1),
                  width,
                  x.as<float>(),
                  {cos.as<float>(), *cos_strides},
                  {sin.as<float>(), *sin_strides},
                  interleaved_,
                  call.output().as<float>()};
  }

  bool interleaved_;
};

std::unique_ptr<Kernel> bind_rotary(NodeInfo& node) {
  for (size_t slot = 0; slot < 3; ++slot) {
    if (node.input(slot).rank() == 0 || node.input(slot).rank() > kMaxAxes) return nullptr;
  }
  if (!computes_in_f32(node)) return nullptr;
  return std::make_unique<RotaryKernel>(node.number("interleaved") == 1);
}

/// The mean over the axes from `first_axis` on. From axis 2 on, those are an image's pixels.
class MeanKernel final : public FloatKernel, public LayoutUser {
 public:
  explicit MeanKernel(int first_axis) : first_axis_(first_axis) {
    if (first_axis == 2) image_inputs = 1;
  }

 private:
  std::optional<KernelPlan> plan_f32(const KernelCall&) const override { return KernelPlan{}; }

  void run_f32(const KernelCall& call) const override {
    const TensorView x = call.input(0);
    const TensorView y = call.output();
    const int64_t length = product_of(x.sizes.subspan(first_axis_));
    ThreadPool& pool = call.workers->pool();
    if (is_channels_last(0)) {
      mean_columns(x.as<float>(), y.as<float>(), x.size(0), length, x.size(1), pool);
    } else {
      mean_rows(x.as<float>(), y.as<float>(), y.count(), length, pool);
    }
  }

  int first_axis_;
};

std::unique_ptr<Kernel> bind_global_average(NodeInfo& node) {
  if (!computes_in_f32(node) || node.input(0).rank() < 3) return nullptr;
  return std::make_unique<MeanKernel>(2);
}

std::unique_ptr<Kernel> bind_reduce_mean(NodeInfo& node) {
  if (!computes_in_f32(node) || !node.input(1).is_constant) return nullptr;
  const int rank = node.input(0).rank();
  const TensorView listed = node.constant(1);
  std::vector<int64_t> axes(listed.as<int64_t>(), listed.as<int64_t>() + listed.count());
  for (int64_t& axis : axes) axis += axis < 0 ? rank : 0;
  std::ranges::sort(axes);
  if (axes.empty() || axes.front() != rank - std::ssize(axes) ||
      std::ranges::adjacent_find(axes) != axes.end()) {
    return nullptr;
  }
  return std::make_unique<MeanKernel>(axes.front());
}

}  // namespace

void add_row_kernels(KernelRegistry& registry) {
  registry.add({"Softmax", "softmax", bind_softmax});
  registry.add({"rw.Rotary", "rotary", bind_rotary});
  registry.add({"GlobalAveragePool", "mean", bind_global_average});
  registry.add({"ReduceMean", "mean", bind_reduce_mean});
}

}  // namespace rw::cpu
