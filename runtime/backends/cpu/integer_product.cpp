// Layers and convolutions of 8-bit operands.

#include "engine/base/error.h"
#include "kernels/cpu/quantized/byte_product.h"
#include "runtime/backends/cpu/image_call.h"
#include "runtime/backends/cpu/quantization.h"

namespace rw::cpu {
namespace {

struct PackedBytes {
  std::vector<ByteWeights> parts;
  std::vector<float> depthwise;
};

ByteMatrix byte_matrix_of(NodeInfo& node, const calls::IntegerProduct& call) {
  const TensorView w = node.constant(call.w), zeros = node.constant(call.of_w.zero);
  const int64_t depth = w.count() / call.columns;
  return {.data = w.as<uint8_t>(),
          .is_signed = w.dtype == DType::I8,
          .depth = depth,
          .columns = call.columns,
          .depth_stride = call.conv ? 1 : call.columns,
          .column_stride = call.conv ? depth : 1,
          .taps = call.conv ? depth / w.size(1) : 1,
          .zeros = zeros.as<uint8_t>(),
          .zero_step = zeros.count() > 1 ? 1 : 0};
}

std::shared_ptr<const PackedBytes> pack_bytes(NodeInfo& node, const calls::IntegerProduct& call) {
  const int64_t parts = call.conv ? call.conv->groups : call.gated ? 2 : 1;
  const bool gives_floats = node.output().dtype != DType::I32;
  const int64_t lines =
      call.conv
          ? lines_for(call.conv->window.over(node.input(call.x).dims, node.output().dims), parts)
          : 1;
  const auto make = [&]() -> std::shared_ptr<const void> {
    ByteMatrix m = byte_matrix_of(node, call);
    m.lines = lines;
    auto packed = std::make_shared<PackedBytes>();
    if (call.conv && gives_floats && parts == m.columns && m.depth == m.taps &&
        m.taps <= kMostDepthwiseTaps) {
      for (int64_t i = 0; i < m.taps * m.columns; ++i) {
        const int64_t channel = i % m.columns;
        packed->depthwise.push_back(static_cast<float>(
            m.number(m.data[channel * m.taps + i / m.columns]) - m.zero(channel)));
      }
      return packed;
    }
    for (int64_t part = 0, width = m.columns / parts; part < parts; ++part)
      packed->parts.emplace_back(m.some_columns(part * width, width), node.workers().pool());
    return packed;
  };
  const std::string form =
      fmt::format("bytes {} {} {} {}", parts, lines, gives_floats, digest_of(node, call.of_w.zero));
  return std::static_pointer_cast<const PackedBytes>(node.shared_form(call.w, form, make));
}

class IntegerKernel : public Kernel {
 public:
  IntegerKernel(NodeInfo& node, const calls::IntegerProduct& call)
      : call_(call), packed_(pack_bytes(node, call)) {
    node.release_constant(call.w);
  }

 protected:
  /// With the operands where the call has them.
  ByteProduct describe(const KernelCall& call, const Window& window) const {
    const TensorView x = call.input(call_.x), bias = call.input(call_.bias), y = call.output();
    const TensorView w_scale = call.input(call_.of_w.scale), residual = call.input(call_.residual);
    const Levels x_levels = levels_of(
        call, {call_.has_row_scales ? kNoOperand : call_.of_x.scale, call_.of_x.zero}, x.dtype);
    const int64_t width = call_.columns / (call_.gated ? 2 : 1);
    const DType inner =
        call.input(call_.inner.zero) ? call.input(call_.inner.zero).dtype : DType::U8;
    return {
        .window = window,
        .x = x.as<uint8_t>(),
        .x_levels = x_levels,
        .weights = packed_->parts,
        .depthwise = packed_->depthwise.empty() ? nullptr : packed_->depthwise.data(),
        .epilogue = {
            .x_scale = x_levels.scale,
            .row_scales = call_.has_row_scales ? call.input(call_.of_x.scale).as<float>() : nullptr,
            .w_scales = w_scale.as<float>(),
            .w_scale_step = w_scale.count() > 1 ? 1 : 0,
            .level_bias = bias.dtype == DType::I32 ? bias.as<int32_t>() : nullptr,
            .bias = bias.dtype == DType::F32 ? bias.as<float>() : nullptr,
            .rounding =
                call.input(call_.inner.scale) ? levels_of(call, call_.inner, inner) : Levels{},
            .residual = residual.data,
            .residual_stride = residual.count() == y.count() ? width : 0,
            .residual_levels = levels_of(call, call_.of_residual, residual.dtype),
            .activation = call_.function,
            .is_gated = call_.gated,
            .y = y.data,
            .y_stride = width,
            .y_levels = levels_of(call, call_.of_y, y.dtype)}};
  }

  KernelPlan plan_for(const KernelCall& call, const Window& window, size_t other_scratch) const {
    const auto places = static_cast<double>(window.batch * window.output_pixels());
    return {other_scratch + scratch_bytes(describe(call, window), call.workers->count()),
            2 * places * static_cast<double>(call.input(call_.w).count()),
            packed_->depthwise.empty() ? nullptr : "int8_depthwise_conv",
            call.input(call_.residual) ? 1U << call_.residual : 0};
  }

  calls::IntegerProduct call_;

 private:
  std::shared_ptr<const PackedBytes> packed_;
};

class IntegerLayer final : public IntegerKernel {
 public:
  using IntegerKernel::IntegerKernel;

  std::optional<KernelPlan> plan(const KernelCall& call) const override {
    const Window window = window_of(call);
    const int64_t width = call_.columns / (call_.gated ? 2 : 1);
    if (window.channels != call.input(call_.w).size(0) ||
        call.output().count() != window.batch * width ||
        !is_whole_or_row(call.input(call_.residual), call.output()))
      return std::nullopt;
    return plan_for(call, window, 0);
  }

  void run(const KernelCall& call) const override {
    cpu::run(describe(call, window_of(call)), call.scratch, call.workers->pool());
  }

 private:
  Window window_of(const KernelCall& call) const {
    const TensorView x = call.input(call_.x);
    return {.batch = product_of(x.sizes.first(x.rank() - 1)), .channels = x.size(-1)};
  }
};

class IntegerConv final : public IntegerKernel, public LayoutUser {
 public:
  IntegerConv(NodeInfo& node, const calls::IntegerProduct& call) : IntegerKernel(node, call) {
    image_inputs = 1U << call.x | (node.input(call.residual) ? 1U << call.residual : 0);
    image_output = true;
  }

  std::optional<KernelPlan> plan(const KernelCall& call) const override {
    const Window window = window_of(call);
    if (window.channels != call.input(call_.w).size(1) * call_.conv->groups) return std::nullopt;
    if (!window.rows.is_exact() || !window.columns.is_exact()) {
      if (!channels_last_inputs && !channels_last_output) return std::nullopt;
      fail("the convolution's result does not have the sizes that were inferred for it");
    }
    return plan_for(call, window, ImageCall(call, *this).scratch_used());
  }

  void run(const KernelCall& call) const override {
    const ImageCall images(call, *this);
    ByteProduct product = describe(call, window_of(call));
    product.x = images.input<uint8_t>(call_.x);
    if (product.epilogue.residual) product.epilogue.residual = images.input<void>(call_.residual);
    product.epilogue.y = images.output<void>();
    images.read_inputs();
    cpu::run(product, images.free_scratch(), call.workers->pool());
    images.write_output();
  }

 private:
  Window window_of(const KernelCall& call) const {
    return call_.conv->window.over(call.input(call_.x).sizes, call.output().sizes);
  }
};

std::unique_ptr<Kernel> bind_integer_product(NodeInfo& node, const calls::IntegerProduct& call) {
  if (call.conv) return std::make_unique<IntegerConv>(node, call);
  return std::make_unique<IntegerLayer>(node, call);
}

}  // namespace

void add_integer_product_kernels(KernelRegistry& registry) {
  calls::add_decoded(registry, {"rw.QuantizedLinear", "MatMulInteger", "QLinearMatMul"},
                     "int8_linear", bind_integer_product);
  calls::add_decoded(registry, {"rw.QuantizedConv", "ConvInteger", "QLinearConv"}, "int8_conv",
                     bind_integer_product);
}

}  // namespace rw::cpu
