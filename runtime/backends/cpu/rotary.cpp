// Rotary embedding outside attention.

#include "kernels/cpu/rows.h"
#include "runtime/backends/cpu/binding.h"
#include "runtime/calls/attention.h"

namespace rw::cpu {
namespace {

class RotaryKernel final : public FloatKernel {
 public:
  explicit RotaryKernel(const calls::Rotary& rotary) : rotary_(rotary) {}

 private:
  std::optional<KernelPlan> plan_f32(const KernelCall& call) const override {
    return describe(call) ? std::optional(KernelPlan{}) : std::nullopt;
  }

  void run_f32(const KernelCall& call) const override {
    cpu::run(*describe(call), call.workers->pool());
  }

  std::optional<Rotary> describe(const KernelCall& call) const {
    const TensorView x = call.input(rotary_.x);
    const TensorView cos = call.input(rotary_.cos);
    const TensorView sin = call.input(rotary_.sin);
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
                  rotary_.interleaved,
                  call.output().as<float>()};
  }

  calls::Rotary rotary_;
};

std::unique_ptr<Kernel> bind_rotary(NodeInfo& node, const calls::Rotary& call) {
  if (!computes_in_f32(node) || node.input(call.x).rank() > kMaxAxes) return nullptr;
  return std::make_unique<RotaryKernel>(call);
}

}  // namespace

void add_rotary_kernels(KernelRegistry& registry) {
  calls::add_decoded(registry, {"rw.Rotary"}, "rotary", bind_rotary);
}

}  // namespace rw::cpu
