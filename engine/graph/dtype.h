#pragma once

// Element types and their properties.

#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>

namespace rw {

/// Element types, numbered as in ONNX's TensorProto.
enum class DType : uint8_t {
  Undefined,
  F32,
  U8,
  I8,
  U16,
  I16,
  I32,
  I64,
  String,
  Bool,
  F16,
  F64,
  U32,
  U64,
  C64,
  C128,
  BF16,
  F8E4M3FN,
  F8E4M3FNUZ,
  F8E5M2,
  F8E5M2FNUZ,
  U4,
  I4,
  F4E2M1,
  F8E8M0,
  U2,
  I2,
  F6E2M3,
  F6E3M2,
};
constexpr int kDTypeCount = static_cast<int>(DType::F6E3M2) + 1;

/// The name in rules and in JSON: "f32", "bool", "bf16".
std::string_view dtype_name(DType dtype);
std::optional<DType> parse_dtype(std::string_view name);
/// Bits per element; 0 for String and Undefined.
int dtype_bits(DType dtype);
/// f16, bf16, f32 or f64.
bool is_float(DType dtype);
/// Integers of 8 to 64 bits.
bool is_integer(DType dtype);
bool is_signed(DType dtype);
/// Floats, integers and bool. Elements of the other types are only carried, as bytes.
bool is_computable(DType dtype);
/// The gap between 1 and the next value of a float type.
double dtype_epsilon(DType dtype);
/// The largest finite value of a float type.
double dtype_max(DType dtype);

using Half = _Float16;

struct BFloat16 {
  uint16_t bits = 0;

  BFloat16() = default;
  explicit BFloat16(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    const bool nan = (wide & 0x7fffffff) > 0x7f800000;
    bits = nan ? (wide >> 16) | 0x40 : (wide + 0x7fff + ((wide >> 16) & 1)) >> 16;
  }
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

}  // namespace rw
