#pragma once

// Whole tensors to levels and back.

#include "kernels/cpu/quantized/loops.h"
#include "kernels/cpu/thread_pool.h"

namespace rw::cpu {

void quantize(const float* x, const Levels& levels, void* y, int64_t count, ThreadPool& pool);
void dequantize(const void* x, const Levels& levels, float* y, int64_t count, ThreadPool& pool);

/// The u8 levels that DynamicQuantizeLinear chooses.
Levels levels_for(const float* x, int64_t count, ThreadPool& pool);

/// `rw.QuantizeRows`: u8 about 128, with a scale for each row.
void quantize_rows(const float* x, int64_t rows, int64_t width, uint8_t* y, float* scales,
                   ThreadPool& pool);

}  // namespace rw::cpu
