// Quantization by itself, with one scale for a tensor or for each of its rows.

#include "runtime/backends/cpu/quantization.h"

#include "kernels/cpu/quantized/quantize.h"
#include "runtime/interface/layout_user.h"

namespace rw::cpu {

Levels levels_of(const KernelCall& call, const calls::Quantization& slots, DType dtype) {
  const TensorView scale = call.input(slots.scale), zero = call.input(slots.zero);
  Levels levels{dtype == DType::U8    ? Storage::U8
                : dtype == DType::I8  ? Storage::I8
                : dtype == DType::I32 ? Storage::I32
                                      : Storage::F32};
  if (!call.output().data) return levels;
  if (scale) levels.scale = *scale.as<float>();
  if (zero)
    levels.zero = static_cast<float>(dtype == DType::I8 ? *zero.as<int8_t>() : *zero.as<uint8_t>());
  return levels;
}

size_t digest_of(NodeInfo& node, size_t slot) {
  const TensorView view = node.constant(slot);
  if (!view) return 0;
  const auto bytes = static_cast<size_t>(ceil_div(view.count() * dtype_bits(view.dtype), 8));
  return std::hash<std::string_view>()({view.as<char>(), bytes});
}

bool is_whole_or_row(const TensorView& residual, const TensorView& y) {
  return !residual || has_sizes(residual, y.sizes) || has_sizes(residual, y.sizes.last(1));
}

namespace {

bool holds_bytes(const ValueFacts& value) {
  return value.dtype == DType::U8 || value.dtype == DType::I8;
}

/// Each element is treated alike, so images may stay in either layout.
class ConversionKernel final : public Kernel, public LayoutUser {
 public:
  using Convert = void (*)(const KernelCall&);

  explicit ConversionKernel(Convert convert) : convert_(convert) {
    image_inputs = 1;
    image_output = one_layout = true;
  }

  std::optional<KernelPlan> plan(const KernelCall& call) const override {
    return call.output().count() > 0 ? std::optional(KernelPlan{}) : std::nullopt;
  }
  void run(const KernelCall& call) const override { convert_(call); }

 private:
  Convert convert_;
};

void run_quantize(const KernelCall& call) {
  const TensorView y = call.output();
  quantize(call.input(0).as<float>(), levels_of(call, {1, 2}, y.dtype), y.data, y.count(),
           call.workers->pool());
}

void run_dequantize(const KernelCall& call) {
  const TensorView x = call.input(0);
  dequantize(x.data, levels_of(call, {1, 2}, x.dtype), call.output().as<float>(), x.count(),
             call.workers->pool());
}

void run_dynamic_quantize(const KernelCall& call) {
  const TensorView x = call.input(0);
  const Levels levels = levels_for(x.as<float>(), x.count(), call.workers->pool());
  quantize(x.as<float>(), levels, call.output().data, x.count(), call.workers->pool());
  if (call.output(1)) *call.output(1).as<float>() = levels.scale;
  if (call.output(2)) *call.output(2).as<uint8_t>() = static_cast<uint8_t>(levels.zero);
}

std::unique_ptr<Kernel> bind_conversion(NodeInfo& node) {
  const bool quantizes = node.op() == "QuantizeLinear";
  const auto is_single = [&](size_t slot) {
    return std::ranges::count(node.input(slot).dims, 1) == node.input(slot).rank();
  };
  const int64_t precision = node.integer("precision").value_or(0);
  if (!holds_bytes(quantizes ? node.output() : node.input(0)) ||
      (quantizes ? node.input(0) : node.output()).dtype != DType::F32 ||
      node.input(1).dtype != DType::F32 || !is_single(1) || !is_single(2) ||
      precision > static_cast<int64_t>(DType::F32))
    return nullptr;
  return std::make_unique<ConversionKernel>(quantizes ? run_quantize : run_dequantize);
}

class RowQuantizer final : public Kernel {
 public:
  std::optional<KernelPlan> plan(const KernelCall& call) const override {
    return call.output(1) && call.output().count() > 0 ? std::optional(KernelPlan{}) : std::nullopt;
  }
  void run(const KernelCall& call) const override {
    const TensorView x = call.input(0);
    quantize_rows(x.as<float>(), call.output(1).count(), x.size(-1), call.output().as<uint8_t>(),
                  call.output(1).as<float>(), call.workers->pool());
  }
};

}  // namespace

void add_quantization_kernels(KernelRegistry& registry) {
  registry.add({"QuantizeLinear", "quantize", bind_conversion});
  registry.add({"DequantizeLinear", "dequantize", bind_conversion});
  registry.add({"DynamicQuantizeLinear", "quantize", [](NodeInfo&) {
                  return std::make_unique<ConversionKernel>(run_dynamic_quantize);
                }});
  registry.add({"rw.QuantizeRows", "quantize", [](NodeInfo& node) {
                  return node.input(0).dtype == DType::F32 && node.input(0).rank() > 0
                             ? std::make_unique<RowQuantizer>()
                             : nullptr;
                }});
}

}  // namespace rw::cpu
