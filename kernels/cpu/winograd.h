#pragma once

// 3x3 convolutions by Winograd's method.

#include "kernels/cpu/conv.h"

namespace rw::cpu {

/// How many points a tile has under a Winograd method.
int64_t winograd_points(ConvMethod method);
/// From one filter's `[channels, 3, 3]` to `[points, channels]`.
void transform_filter(ConvMethod method, const float* filter, int64_t channels, float* points);

size_t winograd_scratch_bytes(const Conv& conv, int threads);
void run_winograd(const Conv& conv, std::byte* scratch, ThreadPool& pool);

}  // namespace rw::cpu
