// Elementwise ops of several inputs, which broadcast.

#include <cmath>
#include <cstring>

#include "runtime/backends/reference/elementwise.h"
#include "runtime/backends/reference/op_table.h"
#include "runtime/interface/strided.h"

namespace rw::reference {
namespace {

template <class T>
T checked_divisor(T divisor) {
  if (divisor == 0) fail("an integer is divided by zero");
  return divisor;
}

template <class T>
bool is_minus_one(T x) {
  return std::is_signed_v<T> && x == static_cast<T>(-1);
}

template <class T>
T quotient(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return is_minus_one(b) ? wrapping_sub<T>(0, a) : a / checked_divisor(b);
  }
  return a / b;
}

/// Takes the sign of `a`.
template <class T>
T truncated_remainder(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return is_minus_one(b) ? 0 : a % checked_divisor(b);
  } else {
    return std::fmod(a, b);
  }
}

/// Takes the sign of `b`.
template <class T>
T floored_remainder(T a, T b) {
  const T rest = truncated_remainder(a, b);
  if constexpr (std::is_floating_point_v<T>) {
    if (rest == 0) return std::copysign(T{0}, b);
  }
  return rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
}

template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::pow(base, exponent);
  } else {
    if constexpr (std::is_signed_v<T>) {
      if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
    }
    T result = 1;
    for (; exponent != 0; exponent /= 2, base = wrapping_mul(base, base)) {
      if (exponent % 2 == 1) result = wrapping_mul(result, base);
    }
    return result;
  }
}

constexpr Rows kAddRows = numeric_rows<2>([](auto a, auto b) { return wrapping_add(a, b); });
constexpr Rows kMulRows = numeric_rows<2>([](auto a, auto b) { return wrapping_mul(a, b); });
constexpr Rows kDivRows = numeric_rows<2>([](auto a, auto b) { return quotient(a, b); });
constexpr Rows kMaxRows = numeric_rows<2>([](auto a, auto b) { return larger(a, b); });
constexpr Rows kMinRows = numeric_rows<2>([](auto a, auto b) { return smaller(a, b); });

void map_pair(OpCall& call, const Rows& rows, DType wide, DType result) {
  const TensorView &a = call.input(0), &b = call.input(1);
  const Dims sizes = broadcast_sizes(a.sizes, b.sizes);
  call.allow_overwriting(0b11);
  map_elements(call, rows, wide, a, b, {result, sizes, call.output(0, result, sizes)});
}

void map_binary(OpCall& call, const Rows& rows) {
  const DType dtype = call.input(0).dtype;
  map_pair(call, rows, wide_type(dtype), dtype);
}

template <class Function>
PlainKernel arithmetic(Function) {
  return [](OpCall& call) { map_binary(call, numeric_rows<2>(Function{})); };
}

template <class Function>
PlainKernel bitwise(Function) {
  return [](OpCall& call) { map_binary(call, integer_rows<2>(Function{})); };
}

template <class Function>
PlainKernel comparison(Function) {
  return [](OpCall& call) {
    map_pair(call, numeric_rows<2>(Function{}), wide_type(call.input(0).dtype), DType::Bool);
  };
}

void raise_to_power(OpCall& call) {
  const TensorView &base = call.input(0), &exponent = call.input(1);
  if (exponent.count() == 1 && exponent.rank() <= base.rank() && call.scalar<double>(1) == 2) {
    const TensorView out{base.dtype, base.sizes, call.output(0, base.dtype, base.sizes)};
    return map_elements(call, kMulRows, wide_type(base.dtype), base, base, out);
  }
  const bool mixed = is_float(base.dtype) != is_float(exponent.dtype);
  map_pair(call, numeric_rows<2>([](auto a, auto b) { return power(a, b); }),
           mixed ? DType::F64 : wide_type(base.dtype), base.dtype);
}

void modulo(OpCall& call) {
  map_binary(call, call.flag("fmod")
                       ? numeric_rows<2>([](auto a, auto b) { return truncated_remainder(a, b); })
                       : numeric_rows<2>([](auto a, auto b) { return floored_remainder(a, b); }));
}

void bit_shift(OpCall& call) {
  const auto left = [](uint64_t a, uint64_t b) { return b < 64 ? a << b : 0; };
  // A shift that is negative or too long leaves only the sign.
  const auto right = [](auto a, uint64_t b) { return b < 64 ? a >> b : a >> 63 >> 1; };
  const bool to_left = call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  map_binary(call, to_left ? integer_rows<2>(left) : integer_rows<2>(right));
}

/// Folds all inputs into the result, in the wide type, and divides by `divisor`.
void fold_inputs(OpCall& call, const Rows& rows, int64_t divisor = 1) {
  const size_t count = call.inputs().size();
  TensorView partial = call.input(0);
  if (count == 1) return call.output_view(partial.sizes);
  if (count == 2 && divisor == 1) return map_binary(call, rows);
  Dims sizes;
  for (size_t slot = 0; slot < count; ++slot)
    sizes = broadcast_sizes(sizes, call.input(slot).sizes);
  const DType wide = wide_type(partial.dtype);
  const TensorView out{partial.dtype, sizes, call.output(0, partial.dtype, sizes)};
  const TensorView total =
      wide == out.dtype ? out : TensorView{wide, sizes, call.scratch<int64_t>(sizes)};
  for (size_t slot = 1; slot < count; ++slot, partial = total) {
    map_elements(call, rows, wide, partial, call.input(slot), total);
  }
  if (divisor != 1) map_elements(call, kDivRows, wide, total, {DType::I64, {}, &divisor}, total);
  convert(wide, total.data, out.dtype, out.data, out.count());
}

void clip(OpCall& call) {
  TensorView x = call.input(0);
  const bool has_infinities = is_float(x.dtype);
  if (!has_infinities && !call.has(1) && !call.has(2)) return call.output_view(x.sizes);
  call.allow_overwriting(x.count() > 1 ? 1 : 0);
  const TensorView out{x.dtype, x.sizes, call.output(0, x.dtype, x.sizes)};
  for (const size_t slot : {1, 2}) {
    if (!call.has(slot) && !has_infinities) continue;
    // An absent bound is the last finite number on its side.
    double extreme = slot == 1 ? -dtype_max(x.dtype) : dtype_max(x.dtype);
    TensorView bound = call.has(slot) ? call.input(slot) : TensorView{DType::F64, {}, &extreme};
    if (bound.count() == 1) bound.sizes = {};
    map_elements(call, slot == 1 ? kMaxRows : kMinRows, wide_type(x.dtype), x, bound, out);
    x = out;
  }
}

template <class Word>
void select_words(const OpCall& call, const RowWalk& walk, std::byte* out) {
  const int64_t c = walk.step(0), x = walk.step(1), y = walk.step(2);
  walk.visit_parallel(call, [&](int64_t place, const RowWalk::Offsets& at, int64_t length) {
    const uint8_t* conditions = call.input(0).as<uint8_t>() + at[0];
    const std::byte* chosen = bytes_of(call.input(1)) + at[1] * sizeof(Word);
    const std::byte* others = bytes_of(call.input(2)) + at[2] * sizeof(Word);
    std::byte* target = out + place * sizeof(Word);
    for (int64_t i = 0; i < length; ++i) {
      Word one, other;
      std::memcpy(&one, chosen + i * x * sizeof(Word), sizeof(Word));
      std::memcpy(&other, others + i * y * sizeof(Word), sizeof(Word));
      const Word mask = conditions[i * c] != 0 ? ~Word{0} : Word{0};
      const Word word = (one & mask) | (other & ~mask);
      std::memcpy(target + i * sizeof(Word), &word, sizeof(Word));
    }
  });
}

void where(OpCall& call) {
  const TensorView &condition = call.input(0), &x = call.input(1), &y = call.input(2);
  call.require_same_type(1, 2);
  if (condition.dtype != DType::Bool) fail("the condition must be bool");
  const Dims sizes = broadcast_sizes(condition.sizes, broadcast_sizes(x.sizes, y.sizes));
  call.allow_overwriting(0b110);
  std::byte* out = call.output(0, x.dtype, sizes);
  const RowWalk walk(sizes, {broadcast_strides(condition.sizes, sizes),
                             broadcast_strides(x.sizes, sizes), broadcast_strides(y.sizes, sizes)});
  switch (element_size(x.dtype)) {
    case 1: return select_words<uint8_t>(call, walk, out);
    case 2: return select_words<uint16_t>(call, walk, out);
    case 4: return select_words<uint32_t>(call, walk, out);
    case 8: return select_words<uint64_t>(call, walk, out);
    default: fail("elements of type {} are not supported", dtype_name(x.dtype));
  }
}

}  // namespace

OpEntries binary_ops() {
  const PlainKernel both = bitwise([](auto a, auto b) { return a & b; });
  const PlainKernel either = bitwise([](auto a, auto b) { return a | b; });
  const PlainKernel just_one = bitwise([](auto a, auto b) { return a ^ b; });
  return {
      {"Add", [](OpCall& call) { map_binary(call, kAddRows); }},
      {"And", both},
      {"BitShift", bit_shift},
      {"BitwiseAnd", both},
      {"BitwiseOr", either},
      {"BitwiseXor", just_one},
      {"Clip", clip},
      {"Div", [](OpCall& call) { map_binary(call, kDivRows); }},
      {"Equal", comparison([](auto a, auto b) { return a == b; })},
      {"Greater", comparison([](auto a, auto b) { return a > b; })},
      {"GreaterOrEqual", comparison([](auto a, auto b) { return a >= b; })},
      {"Less", comparison([](auto a, auto b) { return a < b; })},
      {"LessOrEqual", comparison([](auto a, auto b) { return a <= b; })},
      {"Max", [](OpCall& call) { fold_inputs(call, kMaxRows); }},
      {"Mean", [](OpCall& call) { fold_inputs(call, kAddRows, std::ssize(call.inputs())); }},
      {"Min", [](OpCall& call) { fold_inputs(call, kMinRows); }},
      {"Mod", modulo},
      {"Mul", [](OpCall& call) { map_binary(call, kMulRows); }},
      {"Or", either},
      {"PRelu", arithmetic([](auto x, auto slope) { return x > 0 ? x : wrapping_mul(x, slope); })},
      {"Pow", raise_to_power},
      {"Sub", arithmetic([](auto a, auto b) { return wrapping_sub(a, b); })},
      {"Sum", [](OpCall& call) { fold_inputs(call, kAddRows); }},
      {"Where", where},
      {"Xor", just_one},
  };
}

}  // namespace rw::reference
