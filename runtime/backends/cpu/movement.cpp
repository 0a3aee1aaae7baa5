// Transpose and Gather.

#include "kernels/cpu/movement.h"

#include "runtime/backends/cpu/binding.h"

namespace rw::cpu {
namespace {

class TransposeKernel final : public FloatKernel {
 public:
  explicit TransposeKernel(std::vector<int64_t> order) : order_(std::move(order)) {}

 private:
  std::optional<KernelPlan> plan_f32(const KernelCall&) const override { return KernelPlan{}; }

  void run_f32(const KernelCall& call) const override {
    const TensorView x = call.input(0);
    const Strides dense = *broadcast_strides(x.sizes, x.sizes);
    Strided<const float> from{x.as<float>()};
    for (int axis = 0; axis < x.rank(); ++axis) from.strides[axis] = dense[order_[axis]];
    permute(*extents_of(call.output().sizes), from, call.output().as<float>(),
            call.workers->pool());
  }

  std::vector<int64_t> order_;
};

std::unique_ptr<Kernel> bind_transpose(NodeInfo& node) {
  const int rank = node.output().rank();
  std::vector<int64_t> order = node.integers("perm").value_or(std::vector<int64_t>{});
  if (!computes_in_f32(node) || rank > kMaxAxes || std::ssize(order) != rank) return nullptr;
  for (int64_t& axis : order) axis += axis < 0 ? rank : 0;
  return std::make_unique<TransposeKernel>(std::move(order));
}

class GatherKernel final : public Kernel {
 public:
  explicit GatherKernel(int axis) : axis_(axis) {}

 private:
  std::optional<KernelPlan> plan(const KernelCall& call) const override {
    // The plain kernel is as good where single elements move.
    if (product_of(call.input(0).sizes.subspan(axis_ + 1)) == 1) return std::nullopt;
    return KernelPlan{call.input(1).count() * sizeof(int64_t)};
  }

  void run(const KernelCall& call) const override {
    const TensorView x = call.input(0);
    const TensorView indices = call.input(1);
    cpu::run(Gather{.x = x.as<std::byte>(),
                    .tables = product_of(x.sizes.first(axis_)),
                    .rows = x.size(axis_),
                    .row_bytes = product_of(x.sizes.subspan(axis_ + 1)) * dtype_bits(x.dtype) / 8,
                    .indices = checked_indices(indices, x.size(axis_),
                                               reinterpret_cast<int64_t*>(call.scratch)),
                    .index_count = indices.count(),
                    .y = call.output().as<std::byte>()},
             call.workers->pool());
  }

  int axis_;
};

std::unique_ptr<Kernel> bind_gather(NodeInfo& node) {
  if (!is_float(node.output().dtype)) return nullptr;
  const int64_t axis = node.integer("axis").value_or(0);
  return std::make_unique<GatherKernel>(axis < 0 ? axis + node.input(0).rank() : axis);
}

}  // namespace

void add_movement_kernels(KernelRegistry& registry) {
  registry.add({"Transpose", "transpose", bind_transpose});
  registry.add({"Gather", "gather_rows", bind_gather});
}

}  // namespace rw::cpu
