#include "runtime/interface/convert.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "engine/base/error.h"
#include "runtime/interface/narrow_types.h"

namespace rw {
namespace {

// Without F16C the compiler converts halves through a library call each, ten times slower.
struct HalfBits {
  uint16_t bits;
};
struct BoolByte {
  uint8_t byte;
};

float half_to_float(uint16_t half) {
  const uint32_t magnitude = (half & 0x7fffU) << 13;
  uint32_t bits = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) * 0x1p112F);
  bits |= magnitude >= 0x0f800000U ? 0x7f800000U : 0U;
  return std::bit_cast<float>(bits | (half & 0x8000U) << 16);
}

uint16_t float_to_half(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7fffffffU;
  // Adding 0.5 leaves a subnormal half, rounded, in the low bits.
  const uint32_t tiny =
      std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000U;
  const uint32_t normal = (magnitude - 0x38000000U + 0xfffU + ((magnitude >> 13) & 1)) >> 13;
  const uint32_t finite = magnitude < 0x38800000U ? tiny : std::min(normal, 0x7c00U);
  return static_cast<uint16_t>((magnitude > 0x7f800000U ? 0x7e00U : finite) |
                               (bits >> 16 & 0x8000U));
}

template <class To, class From>
To saturate(From value) {
  using Limits = std::numeric_limits<To>;
  if (value >= static_cast<From>(Limits::max())) return Limits::max();
  if (value <= static_cast<From>(Limits::min())) return Limits::min();
  return is_nan(value) ? 0 : static_cast<To>(value);
}

template <class To, class From>
To convert_element(From value) {
  if constexpr (std::is_same_v<From, HalfBits>) {
    return half_to_float(value.bits);
  } else if constexpr (std::is_same_v<From, BoolByte>) {
    return value.byte != 0;
  } else if constexpr (std::is_same_v<To, BoolByte>) {
    return {value != 0};
  } else if constexpr (std::is_same_v<To, HalfBits> && std::is_same_v<From, double>) {
    return {std::bit_cast<uint16_t>(static_cast<Half>(value))};
  } else if constexpr (std::is_same_v<To, HalfBits>) {
    return {float_to_half(static_cast<float>(value))};
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return BFloat16(static_cast<float>(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    return static_cast<To>(saturate<std::conditional_t<sizeof(To) < 4, int32_t, To>>(value));
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number here
  }
}

template <class From, class To>
void convert_all(const void* source, void* target, int64_t count) {
  const From* __restrict from = static_cast<const From*>(source);
  To* __restrict to = static_cast<To*>(target);
  for (int64_t i = 0; i < count; ++i) to[i] = convert_element<To>(from[i]);
}

using Converter = void (*)(const void*, void*, int64_t);

[[noreturn]] void fail_on_carried_type(DType dtype) {
  fail("elements of type {} are not supported", dtype_name(dtype));
}

/// To the type's wide type.
Converter widener(DType from) {
  switch (from) {
    case DType::F16: return convert_all<HalfBits, float>;
    case DType::BF16: return convert_all<BFloat16, float>;
    case DType::Bool: return convert_all<BoolByte, int64_t>;
    case DType::I8: return convert_all<int8_t, int64_t>;
    case DType::U8: return convert_all<uint8_t, int64_t>;
    case DType::I16: return convert_all<int16_t, int64_t>;
    case DType::U16: return convert_all<uint16_t, int64_t>;
    case DType::I32: return convert_all<int32_t, int64_t>;
    case DType::U32: return convert_all<uint32_t, int64_t>;
    default: fail_on_carried_type(from);
  }
}

template <class From>
Converter narrower_from(DType to) {
  switch (to) {
    case DType::F32: return convert_all<From, float>;
    case DType::F64: return convert_all<From, double>;
    case DType::F16: return convert_all<From, HalfBits>;
    case DType::BF16: return convert_all<From, BFloat16>;
    case DType::Bool: return convert_all<From, BoolByte>;
    case DType::I8:
    case DType::U8: return convert_all<From, uint8_t>;
    case DType::I16:
    case DType::U16: return convert_all<From, uint16_t>;
    case DType::I32: return convert_all<From, int32_t>;
    case DType::U32: return convert_all<From, uint32_t>;
    case DType::I64: return convert_all<From, int64_t>;
    case DType::U64: return convert_all<From, uint64_t>;
    default: fail_on_carried_type(to);
  }
}

Converter narrower(DType wide, DType to) {
  switch (wide) {
    case DType::F32: return narrower_from<float>(to);
    case DType::F64: return narrower_from<double>(to);
    case DType::I64: return narrower_from<int64_t>(to);
    default: return narrower_from<uint64_t>(to);
  }
}

}  // namespace

size_t element_size(DType dtype) {
  const int bits = dtype_bits(dtype);
  if (bits < 8) fail_on_carried_type(dtype);
  return bits / 8;
}

DType wide_type(DType dtype) {
  if (!is_computable(dtype)) fail_on_carried_type(dtype);
  if (dtype == DType::F64 || dtype == DType::U64) return dtype;
  return is_float(dtype) ? DType::F32 : DType::I64;
}

void require_float(DType dtype) {
  if (!is_float(dtype)) fail("expected a float type, found {}", dtype_name(dtype));
}

void convert(DType from, const void* source, DType to, void* target, int64_t count) {
  if (from == to) {
    if (count == 0 || source == target) return;
    const size_t bits = is_narrow(from) ? dtype_bits(from) : 8 * element_size(from);
    std::memcpy(target, source, (count * bits + 7) / 8);
    return;
  }
  if (is_narrow(from) || is_narrow(to)) return convert_narrow(from, source, to, target, count);
  const DType wide = wide_type(from);
  if (from == wide) return narrower(wide, to)(source, target, count);
  const Converter widen = widener(from);
  if (to == wide) return widen(source, target, count);
  const Converter narrow = narrower(wide, to);
  constexpr int64_t kBlock = 512;
  alignas(64) std::byte block[kBlock * 8];
  for (int64_t done = 0; done < count; done += kBlock) {
    const int64_t part = std::min(kBlock, count - done);
    widen(static_cast<const std::byte*>(source) + done * element_size(from), block, part);
    narrow(block, static_cast<std::byte*>(target) + done * element_size(to), part);
  }
}

}  // namespace rw
