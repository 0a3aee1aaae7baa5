// GroupNorm and InstanceNorm, which keep the layout of the convolutions around them.

#include "kernels/cpu/group_norm.h"

#include "runtime/backends/cpu/binding.h"
#include "runtime/calls/norm.h"
#include "runtime/interface/layout_user.h"

namespace rw::cpu {
namespace {

class GroupNormKernel final : public FloatKernel, public LayoutUser {
 public:
  explicit GroupNormKernel(const calls::GroupNorm& norm) : norm_(norm) {
    image_inputs = 1U << norm.x;
    image_output = one_layout = true;
  }

 private:
  GroupNorm describe(const KernelCall& call) const {
    const TensorView x = call.input(norm_.x);
    return {.batch = x.size(0),
            .channels = x.size(1),
            .pixels = product_of(x.sizes.subspan(2)),
            .groups = norm_.groups > 0 ? norm_.groups : x.size(1),
            .channels_last = is_channels_last(norm_.x),
            .x = x.as<float>(),
            .gamma = call.input(norm_.gamma).as<float>(),
            .beta = call.input(norm_.beta).as<float>(),
            .epsilon = norm_.epsilon,
            .activation = norm_.activation,
            .y = call.output().as<float>()};
  }

  std::optional<KernelPlan> plan_f32(const KernelCall& call) const override {
    const GroupNorm norm = describe(call);
    if (norm.channels % norm.groups != 0) return std::nullopt;
    for (const size_t slot : {norm_.gamma, norm_.beta}) {
      if (call.input(slot) && call.input(slot).count() != norm.channels) return std::nullopt;
    }
    return KernelPlan{.scratch_bytes = scratch_bytes(norm, call.workers->count()),
                      .overwritable_inputs = 1U << norm_.x};
  }

  void run_f32(const KernelCall& call) const override {
    cpu::run(describe(call), call.scratch, call.workers->pool());
  }

  calls::GroupNorm norm_;
};

std::unique_ptr<Kernel> bind_group_norm(NodeInfo& node, const calls::GroupNorm& call) {
  return computes_in_f32(node) ? std::make_unique<GroupNormKernel>(call) : nullptr;
}

}  // namespace

void add_group_norm_kernels(KernelRegistry& registry) {
  calls::add_decoded(registry, {"rw.GroupNorm", "GroupNormalization", "InstanceNormalization"},
                     "group_norm", bind_group_norm);
}

}  // namespace rw::cpu
