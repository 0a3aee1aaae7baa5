// Ops that map each element on its own.

#include <cmath>
#include <numbers>

#include "runtime/backends/reference/elementwise.h"
#include "runtime/backends/reference/op_table.h"
#include "runtime/interface/narrow_types.h"

namespace rw::reference {
namespace {

void map_unary(OpCall& call, const Rows& rows, Coefficients coefficients = {},
               DType result = DType::Undefined) {
  TensorView x = call.input(0);
  if (result == DType::Undefined) result = x.dtype;
  // IsNaN and IsInf take 8-bit floats.
  if (result == DType::Bool && is_narrow(x.dtype)) {
    x = {DType::F32, x.sizes, const_cast<float*>(call.read<float>(0))};
  }
  DType wide = wide_type(x.dtype);
  // Erf and Shrink take integers too.
  if (!is_float(wide) && !rows.i64) wide = DType::F64;
  call.allow_overwriting(1);
  map_elements(call, rows, wide, x, {}, {result, x.sizes, call.output(0, result, x.sizes)},
               coefficients);
}

template <class Function>
PlainKernel of_floats(Function) {
  return [](OpCall& call) { map_unary(call, float_rows<1>(Function{})); };
}

template <class Function>
PlainKernel of_numbers(Function) {
  return [](OpCall& call) { map_unary(call, numeric_rows<1>(Function{})); };
}

/// `function` takes `(x, alpha, beta)`.
template <class Function>
void activation(OpCall& call, float alpha, float beta, Function function) {
  map_unary(call, float_rows<1>(function),
            {call.float_attribute("alpha", alpha), call.float_attribute("beta", beta)});
}

template <class T>
T logistic(T x) {
  return 1 / (1 + std::exp(-x));
}

template <class T>
T softplus(T x) {
  return larger<T>(x, 0) + std::log1p(std::exp(-std::abs(x)));
}

template <class T>
T unit_clamp(T x) {
  return smaller<T>(larger<T>(x, 0), 1);
}

template <class T>
T negated(T x) {
  if constexpr (std::is_integral_v<T>) return wrapping_sub<T>(0, x);
  return -x;
}

template <class T>
T magnitude(T x) {
  if constexpr (std::is_floating_point_v<T>) return std::abs(x);
  return x > 0 ? x : negated(x);
}

void gelu(OpCall& call) {
  if (call.choice("approximate", {"none", "tanh"}) == "none") {
    return map_unary(call, float_rows<1>([]<class T>(T x) {
                       return T(0.5) * x * std::erfc(-x / std::numbers::sqrt2_v<T>);
                     }));
  }
  map_unary(call, float_rows<1>([]<class T>(T x) {
              const T scale = std::numbers::sqrt2_v<T> * std::numbers::inv_sqrtpi_v<T>;
              return x * logistic(2 * scale * (x + T(0.044715) * x * x * x));
            }));
}

void selu(OpCall& call) {
  const auto function = [](auto x, auto alpha, auto gamma) {
    return gamma * (x > 0 ? x : alpha * std::expm1(x));
  };
  map_unary(
      call, float_rows<1>(function),
      {call.float_attribute("alpha", 1.67326319F), call.float_attribute("gamma", 1.05070102F)});
}

void shrink(OpCall& call) {
  const auto function = [](auto x, auto limit, auto bias) {
    return x < -limit ? x + bias : x > limit ? x - bias : 0;
  };
  map_unary(call, float_rows<1>(function),
            {call.float_attribute("lambd", 0.5F), call.float_attribute("bias", 0)});
}

void is_inf(OpCall& call) {
  const auto function = [](auto x, auto negative, auto positive) {
    return std::isinf(x) && (x < 0 ? negative : positive) != 0;
  };
  map_unary(call, float_rows<1>(function),
            {static_cast<float>(call.flag("detect_negative", true)),
             static_cast<float>(call.flag("detect_positive", true))},
            DType::Bool);
}

void is_not_a_number(OpCall& call) {
  map_unary(call, float_rows<1>([](auto x) { return is_nan(x); }), {}, DType::Bool);
}

void logical_not(OpCall& call) {
  map_unary(call, integer_rows<1>([](auto x) { return x == 0; }));
}

void bitwise_not(OpCall& call) {
  map_unary(call, integer_rows<1>([](auto x) { return ~x; }));
}

void celu(OpCall& call) {
  activation(call, 1, 0, [](auto x, auto a, auto) { return x > 0 ? x : a * std::expm1(x / a); });
}

void elu(OpCall& call) {
  activation(call, 1, 0, [](auto x, auto a, auto) { return x < 0 ? a * std::expm1(x) : x; });
}

void hard_sigmoid(OpCall& call) {
  activation(call, 0.2F, 0.5F, [](auto x, auto a, auto b) { return unit_clamp(a * x + b); });
}

void leaky_relu(OpCall& call) {
  activation(call, 0.01F, 0, [](auto x, auto a, auto) { return x * (x < 0 ? a : 1); });
}

void swish(OpCall& call) {
  activation(call, 1, 0, [](auto x, auto a, auto) { return x * logistic(a * x); });
}

void thresholded_relu(OpCall& call) {
  activation(call, 1, 0, [](auto x, auto a, auto) { return x > a ? x : 0; });
}

}  // namespace

OpEntries unary_ops() {
  return {
      {"Abs", of_numbers([](auto x) { return magnitude(x); })},
      {"Acos", of_floats([](auto x) { return std::acos(x); })},
      {"Acosh", of_floats([](auto x) { return std::acosh(x); })},
      {"Asin", of_floats([](auto x) { return std::asin(x); })},
      {"Asinh", of_floats([](auto x) { return std::asinh(x); })},
      {"Atan", of_floats([](auto x) { return std::atan(x); })},
      {"Atanh", of_floats([](auto x) { return std::atanh(x); })},
      {"BitwiseNot", bitwise_not},
      {"Ceil", of_floats([](auto x) { return std::ceil(x); })},
      {"Celu", celu},
      {"Cos", of_floats([](auto x) { return std::cos(x); })},
      {"Cosh", of_floats([](auto x) { return std::cosh(x); })},
      {"Elu", elu},
      {"Erf", of_floats([](auto x) { return std::erf(x); })},
      {"Exp", of_floats([](auto x) { return std::exp(x); })},
      {"Expm1", of_floats([](auto x) { return std::expm1(x); })},
      {"Floor", of_floats([](auto x) { return std::floor(x); })},
      {"Gelu", gelu},
      {"HardSigmoid", hard_sigmoid},
      {"HardSwish", of_floats([]<class T>(T x) { return x * unit_clamp(x / 6 + T(0.5)); })},
      {"IsInf", is_inf},
      {"IsNaN", is_not_a_number},
      {"LeakyRelu", leaky_relu},
      {"Log", of_floats([](auto x) { return std::log(x); })},
      {"Log1p", of_floats([](auto x) { return std::log1p(x); })},
      {"Mish", of_floats([](auto x) { return x * std::tanh(softplus(x)); })},
      {"Neg", of_numbers([](auto x) { return negated(x); })},
      {"Not", logical_not},
      {"Reciprocal", of_floats([](auto x) { return 1 / x; })},
      {"Relu", of_numbers([]<class T>(T x) { return larger<T>(x, 0); })},
      {"Round", of_floats([](auto x) { return std::nearbyint(x); })},
      {"Selu", selu},
      {"Shrink", shrink},
      {"Sigmoid", of_floats([](auto x) { return logistic(x); })},
      {"Sign", of_numbers([]<class T>(T x) {
         return x > 0 ? T(1) : is_nan(x) || x == 0 ? x : T(-1);
       })},
      {"Sin", of_floats([](auto x) { return std::sin(x); })},
      {"Sinh", of_floats([](auto x) { return std::sinh(x); })},
      {"Softplus", of_floats([](auto x) { return softplus(x); })},
      {"Softsign", of_floats([](auto x) { return x / (1 + std::abs(x)); })},
      {"Sqrt", of_floats([](auto x) { return std::sqrt(x); })},
      {"Swish", swish},
      {"Tan", of_floats([](auto x) { return std::tan(x); })},
      {"Tanh", of_floats([](auto x) { return std::tanh(x); })},
      {"ThresholdedRelu", thresholded_relu},
  };
}

}  // namespace rw::reference
