#pragma once

// Takes the place of the real header, and gives the host compiler the CUDA C++ that kernels use.

#include "tests/cuda/emulation/device.h"

#undef __device__
#undef __global__
#undef __grid_constant__
#undef __launch_bounds__
#undef __shared__
#define __device__
#define __global__ __attribute__((visibility("default")))
#define __grid_constant__
#define __launch_bounds__(...)
// One block runs at a time, and AddressSanitizer guards statics.
#define __shared__ static
#define threadIdx ::rw::emulation::thread_index
#define blockIdx ::rw::emulation::block_index
#define blockDim ::rw::emulation::block_size

namespace rw::cuda {

// <cmath> would take longer to compile than a generated kernel does.
inline float ceilf(float x) { return __builtin_ceilf(x); }
inline float cosf(float x) { return __builtin_cosf(x); }
inline float erff(float x) { return __builtin_erff(x); }
inline float expf(float x) { return __builtin_expf(x); }
inline float fabsf(float x) { return __builtin_fabsf(x); }
inline float floorf(float x) { return __builtin_floorf(x); }
inline float fmaxf(float x, float y) { return __builtin_fmaxf(x, y); }
inline float log1pf(float x) { return __builtin_log1pf(x); }
inline float logf(float x) { return __builtin_logf(x); }
inline float powf(float x, float y) { return __builtin_powf(x, y); }
inline float rintf(float x) { return __builtin_rintf(x); }
inline float sinf(float x) { return __builtin_sinf(x); }
inline float sqrtf(float x) { return __builtin_sqrtf(x); }
inline float tanhf(float x) { return __builtin_tanhf(x); }
inline float __expf(float x) { return __builtin_expf(x); }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline long long __float2ll_rz(float x) {
  if (x >= 0x1p63F) return __LONG_LONG_MAX__;
  return x > -0x1p63F ? static_cast<long long>(x) : -__LONG_LONG_MAX__ - 1;
}

inline void __syncthreads() { emulation::barrier(true); }
inline bool __syncthreads_and(bool vote) { return emulation::barrier(vote); }
inline float __shfl_xor_sync(unsigned lanes, float value, int distance) {
  return emulation::shuffle_xor(lanes, value, distance);
}

template <class T>
T read(const T* place) {
  emulation::check_access(place, sizeof(T), alignof(T));
  T value;
  __builtin_memcpy(&value, place, sizeof(T));
  return value;
}

template <class T>
void write(T* place, T value) {
  emulation::check_access(place, sizeof(T), alignof(T));
  __builtin_memcpy(place, &value, sizeof(T));
}

inline float f16_to_float(unsigned short bits) { return emulation::widen(false, bits); }

template <bool kBf16>
unsigned narrow_pair(float low, float high) {
  return emulation::narrow(kBf16, low) | unsigned{emulation::narrow(kBf16, high)} << 16;
}

template <bool kBf16>
void multiply_fragments(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  emulation::multiply_fragments(kBf16, c, a, b0, b1);
}

template <bool kTransposed>
void load_fragments(unsigned (&to)[4], const unsigned short* row) {
  emulation::load_fragments(kTransposed, to, row);
}

using emulation::finish_copies;
using emulation::start_copy;

}  // namespace rw::cuda
