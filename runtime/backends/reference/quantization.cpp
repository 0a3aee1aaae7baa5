// Linear quantisation, and the products of quantised tensors.

#include <cmath>

#include "runtime/backends/reference/convolution.h"
#include "runtime/backends/reference/op_table.h"
#include "runtime/backends/reference/product.h"
#include "runtime/interface/narrow_types.h"

namespace rw::reference {
namespace {

/// Null if absent.
const float* zero_points(OpCall& call) { return call.has(2) ? call.read<float>(2) : nullptr; }

/// Calls `visit(element, parameter)` for each element, with the place of its scale and zero point.
template <class Visit>
void for_each_quantized(const OpCall& call, const Visit& visit) {
  const TensorView &x = call.input(0), &scale = call.input(1);
  if (call.has(2) && call.input(2).count() != scale.count()) call.require_sizes(2, scale.sizes);
  const int64_t count = x.count(), block = call.int_attribute("block_size", 0);
  if (scale.count() == 1) {
    for (int64_t i = 0; i < count; ++i) visit(i, 0);
    return;
  }
  const int axis = call.axis_attribute(1, x.rank());
  const Lanes lanes(x.sizes, axis);
  Dims blocks(x.sizes);
  if (block > 0) blocks[axis] = lanes.length / block + (lanes.length % block != 0 ? 1 : 0);
  call.require_sizes(1, block > 0 ? blocks : Dims{lanes.length});
  for (int64_t row = 0; row * lanes.inner < count; ++row) {
    const int64_t along = row % lanes.length;
    const int64_t first =
        block > 0 ? (row / lanes.length * blocks[axis] + along / block) * lanes.inner : along;
    for (int64_t i = 0; i < lanes.inner; ++i)
      visit(row * lanes.inner + i, block > 0 ? first + i : first);
  }
}

/// Rounds to even, and saturates. A NaN gets the lowest level, as in ONNX Runtime.
class Quantizer {
 public:
  explicit Quantizer(DType dtype) {
    if (!is_narrow_integer(dtype) && (!is_integer(dtype) || dtype_bits(dtype) > 16)) {
      fail("elements of type {} are not supported", dtype_name(dtype));
    }
    const auto levels = static_cast<float>(1 << dtype_bits(dtype));
    low_ = is_signed(dtype) || dtype == DType::I4 || dtype == DType::I2 ? -levels / 2 : 0;
    high_ = low_ + levels - 1;
  }
  float operator()(float scaled, float zero) const {
    return std::fmin(std::fmax(std::nearbyint(scaled) + zero, low_), high_);
  }

 private:
  float low_, high_;
};

/// `number` as a float type of that `precision` holds it.
float rounded_to(DType precision, float number) {
  if (precision == DType::F16) return static_cast<float>(static_cast<Half>(number));
  return precision == DType::BF16 ? static_cast<float>(BFloat16(number)) : number;
}

void quantize_linear(OpCall& call) {
  const TensorView& input = call.input(0);
  const DType dtype =
      call.has(2) ? call.input(2).dtype : call.dtype_attribute("output_dtype", DType::U8);
  const DType precision = call.dtype_attribute("precision", DType::F32);
  const float *x = call.read<float>(0), *scale = call.read<float>(1), *zero = zero_points(call);
  const auto scaled = [&](int64_t i, int64_t p) {
    return rounded_to(precision, rounded_to(precision, x[i]) / rounded_to(precision, scale[p]));
  };
  if (is_narrow(dtype) && !is_narrow_integer(dtype)) {
    auto* levels = call.scratch<float>(input.sizes);
    for_each_quantized(call, [&](int64_t i, int64_t p) {
      levels[i] = scaled(i, p);
      if (zero && zero[p] != 0) levels[i] += zero[p];  // adding 0 would lose the sign of -0
    });
    return convert_narrow(DType::F32, levels, dtype, call.output(0, dtype, input.sizes),
                          input.count(), {.saturates = call.flag("saturate", true)});
  }
  const Quantizer quantize(dtype);
  auto* out = call.write<float>(0, dtype, input.sizes);
  for_each_quantized(
      call, [&](int64_t i, int64_t p) { out[i] = quantize(scaled(i, p), zero ? zero[p] : 0); });
}

void dequantize_linear(OpCall& call) {
  const float *x = call.read<float>(0), *zero = zero_points(call);
  const auto* scale = call.read<float>(1);
  auto* out = call.write<float>(0, call.dtype_attribute("output_dtype", call.input(1).dtype),
                                call.input(0).sizes);
  for_each_quantized(
      call, [&](int64_t i, int64_t p) { out[i] = (x[i] - (zero ? zero[p] : 0)) * scale[p]; });
}

void dynamic_quantize_linear(OpCall& call) {
  const std::span x(call.read<float>(0), call.input(0).count());
  float low = 0, high = 0;
  for (const float number : x) {
    low = std::min(low, number);
    high = std::max(high, number);
  }
  const Quantizer quantize(DType::U8);
  const float scale = high == low ? 1 : (high - low) / 255, zero = quantize(-low / scale, 0);
  auto* out = call.write<float>(0, DType::U8, call.input(0).sizes);
  for (const float number : x) *out++ = quantize(number / scale, zero);
  *call.write<float>(1, DType::F32, {}) = scale;
  *call.write<float>(2, DType::U8, {}) = zero;
}

/// A scale or zero point, broadcast to `sizes`. One of rank 1 lies along `axis`.
template <class T>
const T* spread_parameter(OpCall& call, size_t slot, IntSpan sizes, int axis) {
  const TensorView& given = call.input(slot);
  if (given.rank() != 1 || given.count() == 1) return call.read_expanded<T>(slot, sizes);
  const Lanes lanes(sizes, checked_axis(axis, sizes.size()));
  call.require_sizes(slot, Dims{lanes.length});
  const T* items = call.read<T>(slot);
  T* spread = call.scratch<T>(sizes);
  for (int64_t row = 0; row < lanes.outer * lanes.length && lanes.inner > 0; ++row) {
    std::fill_n(spread + row * lanes.inner, lanes.inner, items[row % lanes.length]);
  }
  return spread;
}

/// Where an operand of an integer product, and its zero point, are among the inputs.
struct QuantizedOperand {
  size_t slot, zero_slot;
};

const uint64_t* centred_levels(OpCall& call, QuantizedOperand operand, int axis) {
  const TensorView& x = call.input(operand.slot);
  if (!is_integer(x.dtype)) fail("products of {} are not supported", dtype_name(x.dtype));
  const auto* levels = call.read<uint64_t>(operand.slot);
  if (!call.has(operand.zero_slot)) return levels;
  const auto* zeros = spread_parameter<uint64_t>(call, operand.zero_slot, x.sizes, axis);
  auto* centred = call.scratch<uint64_t>(x.sizes);
  std::transform(levels, levels + x.count(), zeros, centred, std::minus());
  return centred;
}

struct IntegerProduct {
  Dims sizes;
  uint64_t* sums;
};

IntegerProduct integer_product(OpCall& call, bool convolves, QuantizedOperand a,
                               QuantizedOperand b) {
  const IntSpan a_sizes = call.input(a.slot).sizes, b_sizes = call.input(b.slot).sizes;
  const Dims sizes =
      convolves ? convolution_sizes(call, a_sizes, b_sizes) : matmul_sizes(a_sizes, b_sizes);
  auto* sums = call.scratch<uint64_t>(sizes);
  (convolves ? convolve<uint64_t>
             : matmul<uint64_t>)(call, centred_levels(call, a, convolves ? 1 : -2), a_sizes,
                                 centred_levels(call, b, convolves ? 0 : -1), b_sizes, sums);
  return {sizes, sums};
}

void product_to_integers(OpCall& call, bool convolves) {
  const auto [sizes, sums] = integer_product(call, convolves, {0, 2}, {1, 3});
  convert(DType::U64, sums, DType::I32, call.output(0, DType::I32, sizes), element_count(sizes));
}

void product_requantized(OpCall& call, bool convolves) {
  const auto [sizes, sums] = integer_product(call, convolves, {0, 2}, {3, 5});
  const auto* a_scale = spread_parameter<float>(call, 1, sizes, -2);
  const auto* b_scale = spread_parameter<float>(call, 4, sizes, convolves ? 1 : -1);
  const uint64_t* bias = call.has(8) ? spread_parameter<uint64_t>(call, 8, sizes, 1) : nullptr;
  const float scale = call.scalar<float>(6), zero = call.scalar<float>(7);
  const Quantizer quantize(call.input(7).dtype);
  auto* out = call.write<float>(0, call.input(7).dtype, sizes);
  for (int64_t i = 0, count = element_count(sizes); i < count; ++i) {
    const auto sum = static_cast<int32_t>(sums[i] + (bias ? bias[i] : 0));
    out[i] = quantize(static_cast<float>(sum) * (a_scale[i] * b_scale[i] / scale), zero);
  }
}

}  // namespace

OpEntries quantization_ops() {
  return {
      {"ConvInteger", [](OpCall& call) { product_to_integers(call, true); }},
      {"DequantizeLinear", dequantize_linear},
      {"DynamicQuantizeLinear", dynamic_quantize_linear},
      {"MatMulInteger", [](OpCall& call) { product_to_integers(call, false); }},
      {"QLinearConv", [](OpCall& call) { product_requantized(call, true); }},
      {"QLinearMatMul", [](OpCall& call) { product_requantized(call, false); }},
      {"QuantizeLinear", quantize_linear},
  };
}

}  // namespace rw::reference
