#include "runtime/interface/narrow_types.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "runtime/interface/convert.h"

namespace rw {
namespace {

/// A sign, an exponent and a mantissa, with subnormals.
struct Minifloat {
  int bits, mantissa_bits, bias;
  /// The code of the largest finite number.
  int largest;
  std::optional<int> nan, infinity;

  int sign_bit() const { return 1 << (bits - 1); }

  double decode(int code) const {
    const int size = code & ~sign_bit(), exponent = size >> mantissa_bits;
    const int steps = size - (std::max(exponent - 1, 0) << mantissa_bits);
    double number = std::ldexp(steps, std::max(exponent, 1) - bias - mantissa_bits);
    if (size > largest || code == nan) number = size == infinity ? INFINITY : NAN;
    return code == size ? number : -number;
  }

  int encode(double number, bool saturates) const {
    const int sign = std::signbit(number) ? sign_bit() : 0;
    if (std::isnan(number)) return nan ? sign | *nan : largest;
    const double size = std::min(std::abs(number), 0x1p64);
    const int exponent = std::max(std::ilogb(size), 1 - bias);
    const auto steps = static_cast<int>(std::nearbyint(std::ldexp(size, mantissa_bits - exponent)));
    const int code = ((exponent + bias - 1) << mantissa_bits) + steps;
    if (code > largest) return sign | (saturates || !nan ? largest : infinity.value_or(*nan));
    // The "unsigned zero" types use the code of -0 for NaN.
    return (sign | code) == nan ? 0 : sign | code;
  }
};

std::optional<Minifloat> minifloat_of(DType dtype) {
  switch (dtype) {
    case DType::F8E4M3FN: return Minifloat{8, 3, 7, 0x7e, 0x7f};
    case DType::F8E4M3FNUZ: return Minifloat{8, 3, 8, 0x7f, 0x80};
    case DType::F8E5M2: return Minifloat{8, 2, 15, 0x7b, 0x7e, 0x7c};
    case DType::F8E5M2FNUZ: return Minifloat{8, 2, 16, 0x7f, 0x80};
    case DType::F6E2M3: return Minifloat{6, 3, 1, 0x1f};
    case DType::F6E3M2: return Minifloat{6, 2, 3, 0x1f};
    case DType::F4E2M1: return Minifloat{4, 1, 1, 0x7};
    default: return std::nullopt;
  }
}

// f8e8m0 holds only powers of two.
constexpr int kPowerBias = 127, kPowerNan = 0xff;

int encode_power(double number, Narrowing narrowing) {
  if (std::isnan(number)) return kPowerNan;
  int exponent = 0;
  const double fraction =
      2 * std::frexp(std::clamp(std::abs(number), 0x1p-200, 0x1p200), &exponent);
  const bool up = narrowing.exponent == Narrowing::Exponent::Up        ? fraction > 1
                  : narrowing.exponent == Narrowing::Exponent::Nearest ? fraction >= 1.5
                                                                       : false;
  const int code = exponent - (up ? 0 : 1) + kPowerBias;
  const int held = std::clamp(code, 0, kPowerNan - 1);
  return held == code || narrowing.saturates ? held : kPowerNan;
}

double decode_narrow(DType dtype, int code) {
  if (const std::optional<Minifloat> format = minifloat_of(dtype)) return format->decode(code);
  if (dtype == DType::F8E8M0) return code == kPowerNan ? NAN : std::ldexp(1, code - kPowerBias);
  const int levels = 1 << dtype_bits(dtype);
  const bool has_sign = dtype == DType::I4 || dtype == DType::I2;
  return has_sign && code >= levels / 2 ? code - levels : code;
}

/// The number that each code of a narrow type stands for.
const std::array<double, 256>& narrow_numbers(DType dtype) {
  static const auto tables = [] {
    std::array<std::array<double, 256>, kDTypeCount> all{};
    for (int number = 0; number < kDTypeCount; ++number) {
      const auto type = static_cast<DType>(number);
      for (int code = 0; is_narrow(type) && code < 1 << dtype_bits(type); ++code) {
        all[number][code] = decode_narrow(type, code);
      }
    }
    return all;
  }();
  return tables[static_cast<size_t>(dtype)];
}

/// A whole number of bytes in every type.
constexpr int64_t kNarrowBlock = 512;

/// `T` is int64_t between integer types, so that they wrap, and else double.
template <class T>
void convert_narrow_block(DType from, const void* source, DType to, void* target, int64_t count,
                          Narrowing narrowing) {
  T numbers[kNarrowBlock];
  uint8_t codes[kNarrowBlock];
  if (is_narrow(from)) {
    const std::array<double, 256>& table = narrow_numbers(from);
    unpack_codes(dtype_bits(from), source, codes, count);
    for (int64_t i = 0; i < count; ++i) numbers[i] = static_cast<T>(table[codes[i]]);
  } else {
    convert(from, source, kWideDType<T>, numbers, count);
  }
  if (!is_narrow(to)) return convert(kWideDType<T>, numbers, to, target, count);
  if constexpr (std::is_integral_v<T>) {
    convert(DType::I64, numbers, DType::U8, codes, count);
  } else if (const std::optional<Minifloat> format = minifloat_of(to)) {
    for (int64_t i = 0; i < count; ++i) codes[i] = format->encode(numbers[i], narrowing.saturates);
  } else if (to == DType::F8E8M0) {
    for (int64_t i = 0; i < count; ++i) codes[i] = encode_power(numbers[i], narrowing);
  } else {
    for (int64_t i = 0; i < count; ++i) numbers[i] = std::nearbyint(numbers[i]);
    convert(DType::F64, numbers, DType::U8, codes, count);
  }
  pack_codes(dtype_bits(to), codes, target, count);
}

}  // namespace

bool is_narrow(DType dtype) {
  return !is_computable(dtype) && dtype_bits(dtype) > 0 && dtype_bits(dtype) <= 8;
}

bool is_narrow_integer(DType dtype) {
  return dtype == DType::I4 || dtype == DType::U4 || dtype == DType::I2 || dtype == DType::U2;
}

void convert_narrow(DType from, const void* source, DType to, void* target, int64_t count,
                    Narrowing narrowing) {
  const auto is_whole = [](DType dtype) { return is_integer(dtype) || is_narrow_integer(dtype); };
  const auto convert_block =
      is_whole(from) && is_whole(to) ? convert_narrow_block<int64_t> : convert_narrow_block<double>;
  for (int64_t done = 0; done < count; done += kNarrowBlock) {
    convert_block(from, static_cast<const std::byte*>(source) + done * dtype_bits(from) / 8, to,
                  static_cast<std::byte*>(target) + done * dtype_bits(to) / 8,
                  std::min(kNarrowBlock, count - done), narrowing);
  }
}

void unpack_codes(int bits, const void* packed, uint8_t* codes, int64_t count) {
  const auto* next = static_cast<const uint8_t*>(packed);
  unsigned pending = 0;
  for (int64_t i = 0, held = 0; i < count; ++i, pending >>= bits, held -= bits) {
    if (held < bits) {
      pending |= unsigned{*next++} << held;
      held += 8;
    }
    codes[i] = pending & ((1U << bits) - 1);
  }
}

void pack_codes(int bits, const uint8_t* codes, void* packed, int64_t count) {
  auto* next = static_cast<uint8_t*>(packed);
  unsigned pending = 0;
  int held = 0;
  for (int64_t i = 0; i < count; ++i) {
    pending |= (codes[i] & ((1U << bits) - 1)) << held;
    held += bits;
    if (held < 8) continue;
    *next++ = pending;
    pending >>= 8;
    held -= 8;
  }
  if (held > 0) *next = pending;
}

}  // namespace rw
