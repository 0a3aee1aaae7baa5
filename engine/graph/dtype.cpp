#include "engine/graph/dtype.h"

#include <array>
#include <limits>

namespace rw {
namespace {

struct DTypeFacts {
  std::string_view name;
  int bits;
};

constexpr std::array<DTypeFacts, kDTypeCount> kDTypeFacts{{
    {"?", 0},          {"f32", 32},  {"u8", 8},       {"i8", 8},         {"u16", 16},
    {"i16", 16},       {"i32", 32},  {"i64", 64},     {"string", 0},     {"bool", 8},
    {"f16", 16},       {"f64", 64},  {"u32", 32},     {"u64", 64},       {"c64", 64},
    {"c128", 128},     {"bf16", 16}, {"f8e4m3fn", 8}, {"f8e4m3fnuz", 8}, {"f8e5m2", 8},
    {"f8e5m2fnuz", 8}, {"u4", 4},    {"i4", 4},       {"f4e2m1", 4},     {"f8e8m0", 8},
    {"u2", 2},         {"i2", 2},    {"f6e2m3", 6},   {"f6e3m2", 6},
}};

}  // namespace

std::string_view dtype_name(DType dtype) { return kDTypeFacts.at(static_cast<size_t>(dtype)).name; }

std::optional<DType> parse_dtype(std::string_view name) {
  for (size_t i = 1; i < kDTypeFacts.size(); ++i) {
    if (kDTypeFacts[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

int dtype_bits(DType dtype) { return kDTypeFacts.at(static_cast<size_t>(dtype)).bits; }

bool is_float(DType dtype) {
  using enum DType;
  return dtype == F32 || dtype == F16 || dtype == BF16 || dtype == F64;
}

bool is_signed(DType dtype) {
  using enum DType;
  return is_float(dtype) || dtype == I64 || dtype == I32 || dtype == I16 || dtype == I8;
}

bool is_integer(DType dtype) {
  using enum DType;
  return (is_signed(dtype) && !is_float(dtype)) || dtype == U8 || dtype == U16 || dtype == U32 ||
         dtype == U64;
}

bool is_computable(DType dtype) {
  return is_float(dtype) || is_integer(dtype) || dtype == DType::Bool;
}

double dtype_epsilon(DType dtype) {
  switch (dtype) {
    case DType::F16: return 0x1p-10;
    case DType::BF16: return 0x1p-7;
    case DType::F32: return 0x1p-23;
    case DType::F64: return 0x1p-52;
    default: return 0;
  }
}

double dtype_max(DType dtype) {
  switch (dtype) {
    case DType::F16: return 65504;
    case DType::BF16: return 0x1.fep127;
    case DType::F32: return std::numeric_limits<float>::max();
    default: return std::numeric_limits<double>::max();
  }
}

}  // namespace rw
