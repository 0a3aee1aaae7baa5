// Means over the last axes.

#include <algorithm>
#include "kernels/cpu/rows.h"
#include "runtime/backends/cpu/binding.h"
#include "runtime/interface/layout_user.h"

namespace rw::cpu {
namespace {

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

void add_mean_kernels(KernelRegistry& registry) {
  registry.add({"GlobalAveragePool", "mean", bind_global_average});
  registry.add({"ReduceMean", "mean", bind_reduce_mean});
}

}  // namespace rw::cpu
