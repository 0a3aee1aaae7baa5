// Broadcasting arithmetic and activations.

#include "kernels/cpu/elementwise.h"

#include <algorithm>
#include <cmath>

#include "runtime/backends/cpu/binding.h"
#include "runtime/interface/layout_user.h"

namespace rw::cpu {
namespace {

/// Whether an operand of an image of this rank has the same bytes in both layouts.
bool fits_both_layouts(const ValueFacts& operand, int rank) {
  const int spatial = std::min(operand.rank(), rank - 2);
  return std::all_of(operand.dims.end() - spatial, operand.dims.end(),
                     [](int64_t dim) { return dim == 1; }) ||
         operand.rank() == spatial || operand.dim(-spatial - 1) == 1;
}

class BinaryKernel final : public FloatKernel, public LayoutUser {
 public:
  BinaryKernel(const NodeInfo& node, BinaryOp op, const Activation& activation)
      : op_(op), activation_(activation) {
    const int rank = node.output().rank();
    if (rank < 3) return;
    uint32_t images = 0;
    for (size_t slot = 0; slot < 2; ++slot) {
      if (fits_both_layouts(node.input(slot), rank)) continue;
      if (node.input(slot).rank() != rank) return;
      images |= 1U << slot;
    }
    image_inputs = images;
    image_output = one_layout = images != 0;
  }

 private:
  std::optional<KernelPlan> plan_f32(const KernelCall& call) const override {
    if (!describe(call)) return std::nullopt;
    return KernelPlan{.flops = static_cast<double>(call.output().count()),
                      .overwritable_inputs = 3};
  }

  void run_f32(const KernelCall& call) const override {
    cpu::run(*describe(call), call.workers->pool());
  }

  /// With the result's rank, in the order of memory.
  Extents in_memory(SizeSpan sizes, int rank) const {
    Extents extents{rank};
    extents.sizes.fill(1);
    auto* const end = extents.sizes.data() + rank;
    std::copy_backward(sizes.begin(), sizes.end(), end);
    if (channels_last_output) std::rotate(&extents.sizes[1], &extents.sizes[2], end);
    return extents;
  }

  std::optional<Binary> describe(const KernelCall& call) const {
    const TensorView y = call.output();
    Binary binary{op_, in_memory(y.sizes, y.rank()), {}, {}, activation_, y.as<float>()};
    for (size_t slot = 0; slot < 2; ++slot) {
      const TensorView input = call.input(slot);
      const Extents operand = in_memory(input.sizes, y.rank());
      const std::optional<Strides> strides = broadcast_strides(
          SizeSpan(operand.sizes).first(y.rank()), SizeSpan(binary.extents.sizes).first(y.rank()));
      if (!strides) return std::nullopt;
      (slot == 0 ? binary.a : binary.b) = Strided<const float>{input.as<float>(), *strides};
    }
    return binary;
  }

  BinaryOp op_;
  Activation activation_;
};

template <BinaryOp kOp>
std::unique_ptr<Kernel> bind_binary(NodeInfo& node, const calls::Elementwise& call) {
  if (!computes_in_f32(node) || node.output().rank() > kMaxAxes) return nullptr;
  return std::make_unique<BinaryKernel>(node, kOp, call.activation);
}

class ActivationKernel final : public FloatKernel, public LayoutUser {
 public:
  explicit ActivationKernel(const Activation& activation) : activation_(activation) {
    image_inputs = 1;
    image_output = one_layout = true;
  }

 private:
  std::optional<KernelPlan> plan_f32(const KernelCall&) const override {
    return KernelPlan{.overwritable_inputs = 1};
  }

  void run_f32(const KernelCall& call) const override {
    const TensorView y = call.output();
    activate(activation_, call.input(0).as<float>(), y.as<float>(), y.count(),
             call.workers->pool());
  }

  Activation activation_;
};

std::unique_ptr<Kernel> bind_activation(NodeInfo& node, const calls::Activate& call) {
  return computes_in_f32(node) ? std::make_unique<ActivationKernel>(call.function) : nullptr;
}

std::unique_ptr<Kernel> bind_clip(NodeInfo& node) {
  if (!computes_in_f32(node)) return nullptr;
  const auto highest = static_cast<float>(dtype_max(node.output().dtype));
  Activation clip{Activation::Kind::Clip, -highest, highest};
  for (size_t slot = 1; slot < 3; ++slot) {
    if (!node.input(slot)) continue;
    const TensorView bound = node.constant(slot);
    if (!bound || bound.count() != 1) return nullptr;
    simd().widen(*element_of(bound.dtype), bound.data, slot == 1 ? &clip.alpha : &clip.beta, 1);
  }
  return std::make_unique<ActivationKernel>(clip);
}

}  // namespace

void add_elementwise_kernels(KernelRegistry& registry) {
  calls::add_decoded(registry, {"Add"}, "arithmetic", bind_binary<BinaryOp::Add>);
  calls::add_decoded(registry, {"Sub"}, "arithmetic", bind_binary<BinaryOp::Sub>);
  calls::add_decoded(registry, {"Mul"}, "arithmetic", bind_binary<BinaryOp::Mul>);
  calls::add_decoded(registry, {"Div"}, "arithmetic", bind_binary<BinaryOp::Div>);
  calls::add_decoded(registry, calls::kActivationOps, "activation", bind_activation);
  registry.add({"Clip", "activation", bind_clip});
}

}  // namespace rw::cpu
