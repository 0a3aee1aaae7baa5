// Softmax along the last axis.

#include "kernels/cpu/rows.h"
#include "runtime/backends/cpu/binding.h"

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

}  // namespace

void add_softmax_kernels(KernelRegistry& registry) {
  registry.add({"Softmax", "softmax", bind_softmax});
}

}  // namespace rw::cpu
