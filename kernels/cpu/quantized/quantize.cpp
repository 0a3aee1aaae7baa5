#include "kernels/cpu/quantized/quantize.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "kernels/cpu/simd.h"
#include "kernels/cpu/sizes.h"

namespace rw::cpu {

void quantize(const float* x, const Levels& levels, void* y, int64_t count, ThreadPool& pool) {
  pool.run_ranges(count, kElementGrain, [&](int64_t begin, int64_t end) {
    quantized_loops().quantize(x + begin, levels, static_cast<uint8_t*>(y) + begin, end - begin);
  });
}

void dequantize(const void* x, const Levels& levels, float* y, int64_t count, ThreadPool& pool) {
  pool.run_ranges(count, kElementGrain, [&](int64_t begin, int64_t end) {
    quantized_loops().dequantize(static_cast<const uint8_t*>(x) + begin, levels, y + begin,
                                 end - begin);
  });
}

Levels levels_for(const float* x, int64_t count, ThreadPool& pool) {
  float low = 0, high = 0;
  std::mutex mutex;
  pool.run_ranges(count, kElementGrain, [&](int64_t begin, int64_t end) {
    float own_low = 0, own_high = 0;
    quantized_loops().widen_range(x + begin, end - begin, own_low, own_high);
    const std::lock_guard lock(mutex);
    low = std::min(low, own_low);
    high = std::max(high, own_high);
  });
  const float scale = high == low ? 1 : (high - low) / 255;
  return {Storage::U8, scale, std::fmin(std::fmax(std::nearbyint(-low / scale), 0.F), 255.F)};
}

void quantize_rows(const float* x, int64_t rows, int64_t width, uint8_t* y, float* scales,
                   ThreadPool& pool) {
  pool.run_ranges(rows, kElementGrain / width, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      scales[row] = std::max(simd().max_magnitude(x + row * width, width), 1e-30F) / 127;
      quantized_loops().quantize(x + row * width, {Storage::U8, scales[row], 128}, y + row * width,
                                 width);
    }
  });
}

}  // namespace rw::cpu
