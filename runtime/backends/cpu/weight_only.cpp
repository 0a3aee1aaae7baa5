// Layers of floats with 4-bit or 8-bit weights.

#include "kernels/cpu/quantized/weight_only.h"

#include <fmt/format.h>

#include "runtime/backends/cpu/quantization.h"

namespace rw::cpu {
namespace {

class WeightOnlyKernel final : public FloatKernel {
 public:
  WeightOnlyKernel(NodeInfo& node, const calls::WeightOnly& call) : call_(call) {
    const auto make = [&]() -> std::shared_ptr<const void> {
      const calls::HostLevels host = call.read(node);
      auto parts = std::make_shared<std::vector<LevelWeights>>();
      for (int64_t first = 0; first < host.matrix.columns; first += width())
        parts->emplace_back(host.matrix, first, width(), node.workers().pool());
      return parts;
    };
    const std::string form =
        fmt::format("levels {} {} {} {} {}", width(), call.layout.depth, call.layout.block_size,
                    digest_of(node, call.scales), digest_of(node, call.zeros));
    parts_ = std::static_pointer_cast<const std::vector<LevelWeights>>(
        node.shared_form(call.w, form, make));
    for (const size_t slot : {call.w, call.scales, call.zeros}) {
      node.release_constant(slot);
      keep_type(slot);
    }
  }

 private:
  int64_t width() const { return call_.layout.columns / (call_.gated ? 2 : 1); }

  std::optional<KernelPlan> plan_f32(const KernelCall& call) const override {
    const WeightOnlyProduct product = describe(call);
    const LevelMatrix& layout = call_.layout;
    if (call.input(call_.x).size(-1) != layout.depth ||
        call.output().count() != product.rows * width() ||
        !is_whole_or_row(call.input(call_.residual), call.output()))
      return std::nullopt;
    return KernelPlan{scratch_bytes(product, call.workers->count()),
                      2.0 * static_cast<double>(product.rows * layout.depth) *
                          static_cast<double>(layout.columns),
                      layout.levels.bits == 8 ? "int8_weight_linear" : "int4_weight_linear",
                      call.input(call_.residual) ? 1U << call_.residual : 0};
  }

  void run_f32(const KernelCall& call) const override {
    cpu::run(describe(call), call.scratch, call.workers->pool());
  }

  WeightOnlyProduct describe(const KernelCall& call) const {
    const TensorView x = call.input(call_.x), residual = call.input(call_.residual);
    return {.rows = product_of(x.sizes.first(x.rank() - 1)),
            .x = x.as<float>(),
            .weights = *parts_,
            .rounding_block = call_.rounding_block,
            .epilogue = {.bias = call.input(call_.bias).as<float>(),
                         .residual = residual.data,
                         .residual_stride = residual.count() == call.output().count() ? width() : 0,
                         .activation = call_.function,
                         .is_gated = call_.gated,
                         .y = call.output().data,
                         .y_stride = width()}};
  }

  calls::WeightOnly call_;
  std::shared_ptr<const std::vector<LevelWeights>> parts_;
};

std::unique_ptr<Kernel> bind_weight_only(NodeInfo& node, const calls::WeightOnly& call) {
  return computes_in_f32(node) ? std::make_unique<WeightOnlyKernel>(node, call) : nullptr;
}

}  // namespace

void add_weight_only_kernels(KernelRegistry& registry) {
  calls::add_decoded(registry, {"rw.WeightOnlyLinear", "com.microsoft.MatMulNBits"},
                     "weight_only_linear", bind_weight_only);
}

}  // namespace rw::cpu
