// Ops that compute each element from the elements at the same place.

#include <algorithm>
#include <cmath>

#include "engine/ops/standard/families.h"

namespace rw {
namespace {

Dim unknown_number() { return Dim::unknown({}); }

Dim truth_value(std::optional<bool> proved) {
  return proved ? Dim(*proved ? 1 : 0) : Dim::unknown({0, 1});
}

/// Integer division, which rounds towards zero.
Dim truncated_quotient(Dim a, Dim b) {
  if (b == 0) return unknown_number();
  if (const std::optional<Dim> exact = exact_div(a, b)) return *exact;
  if (b.bounds().high < 0) return b == INT64_MIN ? unknown_number() : -truncated_quotient(a, -b);
  if (!provably_less_equal(0, b)) return unknown_number();
  if (provably_less_equal(0, a)) return floor_div(a, b);
  return floor_div(max(a, 0), b) - floor_div(max(-a, 0), b);
}

Dim whole_power(Dim base, Dim exponent) {
  constexpr int64_t kMaxExponent = 8;
  // Runtimes compute powers in floating point, which is exact only so far.
  constexpr int64_t kMaxExact = int64_t{1} << 53;
  if (!exponent.is_constant() || exponent.value() < 0 || exponent.value() > kMaxExponent) {
    return unknown_number();
  }
  const Dim power = product(Shape(exponent.value(), base));
  const bool inexact = power.bounds().low > kMaxExact || power.bounds().high < -kMaxExact;
  return inexact ? unknown_number() : power;
}

void infer_broadcast(Inference& in) {
  const size_t count = in.node.inputs().size();
  for (size_t slot = 0; slot < count; ++slot) {
    if (!in.shape(slot)) return;
  }
  Shape shape = count == 1 ? *in.shape(0) : in.broadcast(*in.shape(0), *in.shape(1));
  for (size_t slot = 2; slot < count; ++slot) shape = in.broadcast(shape, *in.shape(slot));
  in.set_shape(std::move(shape));
}

bool all_inputs_tracked(const Inference& in) {
  for (size_t slot = 0; slot < in.node.inputs().size(); ++slot) {
    if (!in.elements(slot)) return false;
  }
  return true;
}

/// Broadcasts the inputs, and combines tracked ones from left to right.
void infer_combined(Inference& in, Dim (*combine)(Dim, Dim)) {
  infer_broadcast(in);
  if (!all_inputs_tracked(in)) return;
  in.set_elements([&](Position position) {
    Dim result = element_at(*in.node.input(0), position);
    for (const Value* input : in.node.inputs().subspan(1)) {
      result = combine(result, element_at(*input, position));
    }
    return result;
  });
}

template <Dim (*Combine)(Dim, Dim)>
void infer_binary(Inference& in) {
  infer_combined(in, Combine);
}

void infer_mapped(Inference& in, Dim (*map)(Dim)) {
  in.copy_shape(0);
  if (!in.elements(0)) return;
  in.set_elements([&](Position position) { return map(element_at(*in.node.input(0), position)); });
}

template <Dim (*Map)(Dim)>
void infer_unary(Inference& in) {
  infer_mapped(in, Map);
}

Dim element_sum(Dim a, Dim b) { return a + b; }
Dim element_difference(Dim a, Dim b) { return a - b; }
Dim element_product(Dim a, Dim b) { return a * b; }
Dim element_equal(Dim a, Dim b) { return truth_value(compare_equal(a, b)); }
Dim element_at_most(Dim a, Dim b) { return truth_value(compare_less_equal(a, b)); }
Dim element_at_least(Dim a, Dim b) { return element_at_most(b, a); }
Dim element_not(Dim a) { return 1 - a; }
Dim element_less(Dim a, Dim b) { return element_not(element_at_most(b, a)); }
Dim element_greater(Dim a, Dim b) { return element_less(b, a); }
Dim element_xor(Dim a, Dim b) { return element_not(element_equal(a, b)); }
Dim element_negated(Dim a) { return -a; }
Dim element_abs(Dim a) { return max(a, -a); }
Dim element_relu(Dim a) { return max(a, 0); }
Dim element_sign(Dim a) { return min(max(a, -1), 1); }

void infer_mod(Inference& in) {
  const auto truncated = [](Dim a, Dim b) {
    return b == 0 ? unknown_number() : a - truncated_quotient(a, b) * b;
  };
  const auto floored = [](Dim a, Dim b) { return b == 0 ? unknown_number() : floor_mod(a, b); };
  infer_combined(in, in.integer("fmod") != 0 ? +truncated : +floored);
}

void infer_where(Inference& in) {
  infer_broadcast(in);
  if (!all_inputs_tracked(in)) return;
  in.set_elements([&](Position position) {
    const auto operand = [&](size_t slot) { return element_at(*in.node.input(slot), position); };
    const Dim condition = operand(0);
    if (condition.is_constant()) return operand(condition != 0 ? 1 : 2);
    return either(operand(1), operand(2));
  });
}

void infer_clip(Inference& in) {
  in.copy_shape(0);
  for (const size_t slot : {1, 2}) {
    if (in.shape(slot)) same_size(product(*in.shape(slot)), 1, "a bound's and a scalar's sizes");
  }
  if (!in.elements(0) || (in.has(1) && !in.elements(1)) || (in.has(2) && !in.elements(2))) return;
  in.set_elements([&](Position position) {
    Dim element = element_at(*in.node.input(0), position);
    if (in.has(1)) element = max(element, in.size(1));
    return in.has(2) ? min(element, in.size(2)) : element;
  });
}

void infer_conversion(Inference& in, DType to) {
  in.set_dtype(to);
  if (in.elements(0) && to == DType::Bool) {
    infer_mapped(in, [](Dim element) { return element_xor(element, 0); });
    return;
  }
  infer_mapped(in, [](Dim element) { return element; });
  if (!is_float(in.dtype(0)) || !is_integer(to)) return;
  const std::optional<std::vector<double>> numbers = in.numbers(0);
  if (!numbers) return;
  size_t next = 0;
  in.set_elements([&](Position) {
    const double number = (*numbers)[next++];
    return std::abs(number) < 0x1p62 ? Dim(static_cast<int64_t>(number)) : unknown_number();
  });
}

DType cast_target(const Inference& in) {
  if (in.integer("to") == 0) fail("attribute 'to' names no element type");
  return static_cast<DType>(in.integer("to"));
}

void infer_bit_cast(Inference& in) {
  in.set_dtype(cast_target(in));
  in.copy_shape(0);
}

void infer_identity(Inference& in) {
  in.copy_shape(0);
  in.keep_elements();
}

/// The gate and the value do not broadcast.
void infer_gated_unit(Inference& in) {
  const Shape* known = in.shape(0) ? in.shape(0) : in.shape(1);
  if (!known) return;
  Shape shape = *known;
  const Shape* value = in.shape(1, shape.size(), shape.size());
  for (size_t axis = 0; value && axis < shape.size(); ++axis) {
    shape[axis] = same_size(shape[axis], (*value)[axis], "the sizes of the gate and the value");
  }
  in.set_shape(std::move(shape));
}

void infer_dropout(Inference& in) {
  in.copy_shape(0);
  in.copy_shape(0, 1);
}

constexpr StandardOps kElementwiseOps[] = {
    {"Add@1 (A: T=number, B: T) -> C: T commutative", infer_binary<element_sum>},
    {"Sub@1 (A: T=number, B: T) -> C: T", infer_binary<element_difference>},
    {"Mul@1 (A: T=number, B: T) -> C: T commutative", infer_binary<element_product>},
    {"Div@1 (A: T=number, B: T) -> C: T", infer_binary<truncated_quotient>},
    {"Mod@10 (A: T=number, B: T; fmod: int = 0) -> C: T", infer_mod},
    {"Pow@1 (X: T=float|index, Y: number) -> Z: T", infer_binary<whole_power>},
    {"Max@1 (data_0...: T=number) -> max: T commutative", infer_binary<max>},
    {"Min@1 (data_0...: T=number) -> min: T commutative", infer_binary<min>},
    {"Sum@1 Mean@1 (data_0...: T=float) -> result: T commutative", infer_broadcast},
    {"PRelu@1 (X: T=wide, slope: T) -> Y: T", infer_broadcast},

    {"Equal@1 (A: T=number|bool|string, B: T) -> C: bool commutative", infer_binary<element_equal>},
    {"Less@1 (A: T=number, B: T) -> C: bool", infer_binary<element_less>},
    {"Greater@1 (A: T=number, B: T) -> C: bool", infer_binary<element_greater>},
    {"LessOrEqual@12 (A: T=number, B: T) -> C: bool", infer_binary<element_at_most>},
    {"GreaterOrEqual@12 (A: T=number, B: T) -> C: bool", infer_binary<element_at_least>},
    {"And@1 (A: T=bool, B: T) -> C: T commutative", infer_binary<min>},
    {"Or@1 (A: T=bool, B: T) -> C: T commutative", infer_binary<max>},
    {"Xor@1 (A: T=bool, B: T) -> C: T commutative", infer_binary<element_xor>},
    {"Not@1 (X: T=bool) -> Y: T", infer_unary<element_not>},
    {"Where@9 (condition: bool, X: T=any, Y: T) -> output: T", infer_where},
    {"IsNaN@9 (X: float|float8) -> Y: bool", infer_same_shape},
    {"IsInf@10 (X: float|float8; detect_negative: int = 1, detect_positive: int = 1) -> Y: bool",
     infer_same_shape},

    {"BitwiseAnd@18 BitwiseOr@18 BitwiseXor@18 (A: T=signed|unsigned, B: T) -> C: T commutative",
     infer_broadcast},
    {"BitwiseNot@18 (X: T=signed|unsigned) -> Y: T", infer_same_shape},
    {"BitShift@11 (X: T=signed|unsigned, Y: T; direction: {LEFT RIGHT}!) -> Z: T", infer_broadcast},

    {"Abs@1 (X: T=number) -> Y: T", infer_unary<element_abs>},
    {"Neg@1 (X: T=float|signed) -> Y: T", infer_unary<element_negated>},
    {"Relu@1 (X: T=float|signed) -> Y: T", infer_unary<element_relu>},
    {"Sign@9 (input: T=number) -> output: T", infer_unary<element_sign>},
    {"Clip@1 (input: T=number, min?: T, max?: T) -> output: T", infer_clip},
    {"Acos@7 Acosh@9 Asin@7 Asinh@9 Atan@7 Atanh@9 Cos@7 Cosh@9 Erf@9 Exp@1 Expm1@29 Log@1 "
     "Log1p@29 Sin@7 Sinh@9 Softsign@1 Tan@7 Tanh@1 (input: T=float) -> output: T",
     infer_same_shape},
    {"Ceil@1 Floor@1 HardSwish@14 Mish@18 Reciprocal@1 Round@11 Sigmoid@1 Softplus@1 Sqrt@1 "
     "(X: T=float) -> Y: T",
     infer_same_shape},
    {"Celu@12 Elu@1 Swish@24 ThresholdedRelu@10 (X: T=float; alpha: float = 1) -> Y: T",
     infer_same_shape},
    {"LeakyRelu@1 (X: T=float; alpha: float = 0.01) -> Y: T", infer_same_shape},
    {"HardSigmoid@1 (X: T=float; alpha: float = 0.2, beta: float = 0.5) -> Y: T", infer_same_shape},
    {"Selu@1 (X: T=float; alpha: float = 1.67326319, gamma: float = 1.05070102) -> Y: T",
     infer_same_shape},
    {"Gelu@20 (X: T=float; approximate: {none tanh} = none) -> Y: T", infer_same_shape},
    {"GeGLU@29 (A: T=float, B: T; approximate: {none tanh} = none) -> Y: T", infer_gated_unit},
    {"SwiGLU@28 (A: T=float, B: T; alpha: float = 1) -> Y: T", infer_gated_unit},
    {"Shrink@9 (input: T=number; bias: float = 0, lambd: float = 0.5) -> output: T",
     infer_same_shape},

    {"Identity@1 (input: T=any) -> output: T", infer_identity},
    {"Cast@1 (input: any; to: dtype!, saturate: int = 1, round_mode: {up down nearest} = up) "
     "-> output: any",
     [](Inference& in) { infer_conversion(in, cast_target(in)); }},
    {"CastLike@15 (input: any, target_type: T=any; saturate: int = 1, "
     "round_mode: {up down nearest} = up) -> output: T",
     [](Inference& in) { infer_conversion(in, in.dtype(1)); }},
    {"BitCast@26 (input: any; to: dtype!) -> output: any", infer_bit_cast},
    {"Dropout@1 (data: T=float|float8, ratio?: float|float8, training_mode?: bool; seed: int) "
     "-> output: T, mask?: bool",
     infer_dropout},

    {"StringConcat@20 (X: T=string, Y: T) -> Z: T", infer_broadcast},
    {"RegexFullMatch@20 (X: string; pattern: string) -> Y: bool", infer_same_shape},
};

}  // namespace

OpFamily elementwise_family() { return kElementwiseOps; }

}  // namespace rw
