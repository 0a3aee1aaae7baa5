#include "engine/ops/standard/families.h"

namespace rw {
namespace {

void infer_quantize(Inference& in) {
  in.copy_shape(0);
  if (in.has(2)) return;
  const auto named = static_cast<DType>(in.integer("output_dtype"));
  in.set_dtype(named == DType::Undefined ? DType::U8 : named);
}

void infer_dequantize(Inference& in) {
  in.copy_shape(0);
  const auto named = static_cast<DType>(in.integer("output_dtype"));
  in.set_dtype(named == DType::Undefined ? in.dtype(1) : named);
}

void infer_dynamic_quantize(Inference& in) {
  in.copy_shape(0);
  in.set_shape({}, 1);
  in.set_shape({}, 2);
}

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
};

}  // namespace

OpFamily quantization_family() { return kQuantizationOps; }

}  // namespace rw
