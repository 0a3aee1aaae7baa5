#pragma once

// Converts elements between types.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "engine/graph/dtype.h"

namespace rw {

/// Bytes per element. Throws for strings and for types of under 8 bits.
size_t element_size(DType dtype);

/// What ops compute in: f32 for floats of up to 32 bits, f64, u64, and i64 for the other integers
/// and bool. Throws for a type that is only carried.
DType wide_type(DType dtype);

/// As Cast does: integers wrap, floats round to nearest, and a float that is too large for an
/// integer type gives some value of it. It takes the narrow types too.
void convert(DType from, const void* source, DType to, void* target, int64_t count);

template <class T>
constexpr DType kWideDType = std::is_same_v<T, float>     ? DType::F32
                             : std::is_same_v<T, double>  ? DType::F64
                             : std::is_same_v<T, int64_t> ? DType::I64
                                                          : DType::U64;

/// Throws unless `dtype` is a float type.
void require_float(DType dtype);

/// Calls `body` with a float or a double, whichever a float type computes in.
template <class Body>
void with_float(DType dtype, const Body& body) {
  require_float(dtype);
  dtype == DType::F64 ? body(double{}) : body(float{});
}

/// Calls `body` with a double, an int64_t or a uint64_t: one that holds every value of `dtype`.
template <class Body>
void with_exact(DType dtype, const Body& body) {
  const DType wide = wide_type(dtype);
  wide == DType::I64 ? body(int64_t{}) : wide == DType::U64 ? body(uint64_t{}) : body(double{});
}

/// Integer arithmetic wraps, which the signed types do not promise.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
template <class T>
T wrapping_add(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}
template <class T>
T wrapping_sub(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}
template <class T>
T wrapping_mul(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}
template <class T>
bool is_nan(T x) {
  if constexpr (std::is_floating_point_v<T>) return __builtin_isnan(x);
  return false;
}
/// These two pass a NaN on.
template <class T>
T larger(T a, T b) {
  return a > b || is_nan(a) ? a : b;
}
template <class T>
T smaller(T a, T b) {
  return a < b || is_nan(a) ? a : b;
}

}  // namespace rw
