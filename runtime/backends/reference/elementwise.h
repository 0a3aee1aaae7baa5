#pragma once

// The loop that plain elementwise kernels share.

#include <array>

#include "runtime/interface/op_call.h"

namespace rw::reference {

/// An op's attributes, such as alpha and beta.
using Coefficients = std::array<float, 2>;
/// `out[i] = f(a[i], b[i])` in one wide type. `out` may be `a` or `b`.
using Row = void (*)(const void* a, const void* b, void* out, int64_t length, Coefficients);

/// An op's rows by wide type; null where it does not take the type.
struct Rows {
  Row f32 = nullptr, f64 = nullptr, i64 = nullptr, u64 = nullptr;
};

/// `Function` takes `(a, b)` at arity 2, and `(a)` or `(a, alpha, beta)` at arity 1.
template <class T, class Function, int kArity>
void apply_row(const void* a, const void* b, void* out, int64_t length, Coefficients coefficients) {
  const T *x = static_cast<const T*>(a), *y = static_cast<const T*>(b);
  T* result = static_cast<T*>(out);
  for (int64_t i = 0; i < length; ++i) {
    if constexpr (kArity == 2) {
      result[i] = static_cast<T>(Function{}(x[i], y[i]));
    } else if constexpr (std::is_invocable_v<Function, T>) {
      result[i] = static_cast<T>(Function{}(x[i]));
    } else {
      result[i] = static_cast<T>(Function{}(x[i], T(coefficients[0]), T(coefficients[1])));
    }
  }
}

template <int kArity, class Function>
constexpr Rows float_rows(Function) {
  return {apply_row<float, Function, kArity>, apply_row<double, Function, kArity>};
}

template <int kArity, class Function>
constexpr Rows integer_rows(Function) {
  return {nullptr, nullptr, apply_row<int64_t, Function, kArity>,
          apply_row<uint64_t, Function, kArity>};
}

template <int kArity, class Function>
constexpr Rows numeric_rows(Function) {
  return {apply_row<float, Function, kArity>, apply_row<double, Function, kArity>,
          apply_row<int64_t, Function, kArity>, apply_row<uint64_t, Function, kArity>};
}

/// Computes `out` from `a` and `b` (which may be absent), broadcast to it and converted to `wide`.
void map_elements(const OpCall& call, const Rows& rows, DType wide, const TensorView& a,
                  const TensorView& b, const TensorView& out, Coefficients coefficients = {});

}  // namespace rw::reference
