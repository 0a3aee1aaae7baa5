// Quantisation, and the packing of small codes into words.

#include <bit>

#include "engine/ops/standard/families.h"

namespace rw {
namespace {

/// Rules read the axis and the scales, so those that cannot fit must not reach them.
void check_scales(const Inference& in) {
  const auto differ = [](Dim a, Dim b) { return a.is_constant() && b.is_constant() && a != b; };
  const Shape *x = in.shape(0), *scale = in.shape(1), *zero = in.shape(2);
  if (!scale || !product(*scale).is_constant()) return;
  if (zero && differ(product(*zero), product(*scale)))
    fail("it needs one zero point for each scale");
  if (!x || product(*scale) == 1) return;
  const int64_t block = in.integer("block_size"), given = in.integer("axis"), rank = std::ssize(*x);
  if (given < -rank || given >= rank) fail("'axis' is {}, but the input has rank {}", given, rank);
  const Dim length = (*x)[(given + rank) % rank];
  Shape wanted = block > 0 ? *x : Shape{length};
  if (block > 0) wanted[(given + rank) % rank] = ceil_div(length, block);
  if (!std::ranges::equal(wanted, *scale, std::not_fn(differ)))
    fail("the scales need the shape {}, and have {}", to_string(wanted), to_string(*scale));
}

void infer_quantize(Inference& in) {
  check_scales(in);
  in.copy_shape(0);
  if (in.has(2)) return;
  const auto named = static_cast<DType>(in.integer("output_dtype"));
  in.set_dtype(named == DType::Undefined ? DType::U8 : named);
}

void infer_dequantize(Inference& in) {
  check_scales(in);
  in.copy_shape(0);
  const auto named = static_cast<DType>(in.integer("output_dtype"));
  in.set_dtype(named == DType::Undefined ? in.dtype(1) : named);
}

void infer_dynamic_quantize(Inference& in) {
  in.copy_shape(0);
  in.set_shape({}, 1);
  in.set_shape({}, 2);
}

void infer_dequantize_packed(Inference& in) {
  in.shape(0, 1, 1);
  const auto dtype = static_cast<DType>(in.integer("output_dtype"));
  if (!is_float(dtype)) fail("'output_dtype' must be a float type, not {}", dtype_name(dtype));
  const Ints& sizes = *in.given<Ints>("shape");
  if (sizes.empty()) fail("'shape' needs at least one size");
  element_count(sizes);
  in.set_dtype(dtype);
  in.set_shape({sizes.begin(), sizes.end()});
}

/// How many words of `word_type` hold `count` codes.
Dim packed_length(const Inference& in, Dim count, DType word_type) {
  const int64_t *bits = in.given<int64_t>("bits"), *radix = in.given<int64_t>("radix");
  const int64_t* group = in.given<int64_t>("group_size");
  if (bits ? radix || group : !radix || !group) {
    fail("needs either 'bits', or 'radix' and 'group_size'");
  }
  if (bits) {
    if (*bits < 1 || *bits > 8) fail("'bits' must be from 1 to 8, not {}", *bits);
    return ceil_div(count * *bits, dtype_bits(word_type));
  }
  if (*radix < 2 || *radix > 256 || *group < 1) {
    fail("'radix' must be from 2 to 256, and 'group_size' at least 1");
  }
  int64_t values = 1;
  for (int64_t digit = 0; digit < *group; ++digit) {
    if (__builtin_mul_overflow(values, *radix, &values)) fail("a group does not fit in 63 bits");
  }
  const auto width = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(values - 1)));
  return ceil_div(ceil_div(count, *group) * width, dtype_bits(word_type));
}

void infer_pack(Inference& in) {
  const auto word_type = static_cast<DType>(in.integer("output_type"));
  if (word_type != DType::U8 && word_type != DType::U32) fail("'output_type' must be u8 or u32");
  in.set_dtype(word_type);
  if (!in.shape(0, 1)) return;
  Shape shape = *in.shape(0);
  Dim& length = shape[checked_axis(in.integer("axis"), shape.size())];
  length = packed_length(in, length, word_type);
  in.set_shape(std::move(shape));
}

void infer_unpack(Inference& in) {
  if (!in.shape(0, 1)) return;
  Shape shape = *in.shape(0);
  Dim& length = shape[checked_axis(in.integer("axis"), shape.size())];
  const Dim count = in.size(1);
  if (in.dtype(0) != DType::Undefined) {
    same_size(length, packed_length(in, count, in.dtype(0)), "the words given and needed");
  }
  length = count;
  in.set_shape(std::move(shape));
}

#define RW_CODES "axis: int of input = -1, bits: int, radix: int, group_size: int"

constexpr StandardOps kQuantizationOps[] = {
    {"QuantizeLinear@10 (x: f32|f16|bf16|i32, y_scale: f32|f16|bf16|i32|f8e8m0, "
     "y_zero_point?: T=byte|i16|u16|float8|packed; axis: int of input = 1, block_size: int = 0, "
     "output_dtype: dtype = 0, precision: dtype = 0, saturate: int = 1) -> y: T",
     infer_quantize},
    {"DequantizeLinear@10 (x: T=byte|i16|u16|i32|float8|packed, x_scale: f32|f16|bf16|f8e8m0, "
     "x_zero_point?: T; axis: int of input = 1, block_size: int = 0, output_dtype: dtype = 0) "
     "-> y: f32|f16|bf16",
     infer_dequantize},
    {"DynamicQuantizeLinear@11 (x: f32) -> y: u8, y_scale: f32, y_zero_point: u8",
     infer_dynamic_quantize},
    {"DequantizePacked@29 (x: u8; format: string!, shape: ints!, output_dtype: dtype = 1) "
     "-> y: float",
     infer_dequantize_packed},
    {"Pack@29 (X: u8; " RW_CODES ", output_type: dtype = 2) -> Y: u8|u32", infer_pack},
    {"Unpack@29 (X: u8|u32, count: i64; " RW_CODES ") -> Y: u8", infer_unpack},
};

#undef RW_CODES

}  // namespace

OpFamily quantization_family() { return kQuantizationOps; }

}  // namespace rw
