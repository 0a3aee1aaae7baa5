#pragma once

// Device code for activations and for sums across threads.

#include "kernels/cuda/elements.h"

namespace rw::cuda {

constexpr unsigned kAllLanes = 0xffffffff;

__device__ inline float infinity() { return __uint_as_float(0x7f800000); }
/// These two pass a NaN on.
__device__ inline float maximum(float a, float b) { return a > b || a != a ? a : b; }
__device__ inline float minimum(float a, float b) { return a < b || a != a ? a : b; }

__device__ inline float sigmoid(float x) { return 1 / (1 + expf(-x)); }
__device__ inline float softplus(float x) { return maximum(x, 0) + log1pf(expf(-fabsf(x))); }
__device__ inline float mish(float x) { return x * tanhf(softplus(x)); }
__device__ inline float gelu(float x) { return 0.5F * x * (1 + erff(x * 0.70710678F)); }
__device__ inline float gelu_tanh(float x) {
  return x * sigmoid(1.5957691F * (x + 0.044715F * x * x * x));
}
__device__ inline float hard_sigmoid(float x, float alpha, float beta) {
  return minimum(maximum(alpha * x + beta, 0), 1);
}

template <int kCount, class Function>
__device__ inline Vector<float, kCount> each(Vector<float, kCount> x, Function function) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) x.at[i] = function(x.at[i]);
  return x;
}

template <int kCount, class Function>
__device__ inline Vector<float, kCount> each(Vector<float, kCount> x, Vector<float, kCount> y,
                                             Function function) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) x.at[i] = function(x.at[i], y.at[i]);
  return x;
}

__device__ inline Pack activate(const Activation& activation, Pack pack) {
  const float alpha = activation.alpha, beta = activation.beta;
  switch (activation.kind) {
    case Activation::None: break;
    case Activation::Abs: return each(pack, [](float x) { return fabsf(x); });
    case Activation::Clip:
      return each(pack, [=](float x) { return minimum(maximum(x, alpha), beta); });
    case Activation::Gelu: return each(pack, [](float x) { return gelu(x); });
    case Activation::GeluTanh: return each(pack, [](float x) { return gelu_tanh(x); });
    case Activation::HardSigmoid:
      return each(pack, [=](float x) { return hard_sigmoid(x, alpha, beta); });
    case Activation::HardSwish:
      return each(pack, [](float x) { return x * hard_sigmoid(x, 1.0F / 6, 0.5F); });
    case Activation::LeakyRelu: return each(pack, [=](float x) { return x < 0 ? alpha * x : x; });
    case Activation::Mish: return each(pack, [](float x) { return mish(x); });
    case Activation::Sigmoid: return each(pack, [](float x) { return sigmoid(x); });
    case Activation::Sqrt: return each(pack, [](float x) { return sqrtf(x); });
    case Activation::Swish: return each(pack, [=](float x) { return x * sigmoid(alpha * x); });
    case Activation::Tanh: return each(pack, [](float x) { return tanhf(x); });
  }
  return pack;
}

struct Plus {
  __device__ static float identity() { return 0; }
  __device__ float operator()(float a, float b) const { return a + b; }
};

struct Larger {
  __device__ static float identity() { return -infinity(); }
  __device__ float operator()(float a, float b) const { return maximum(a, b); }
};

/// Over each aligned group of `kLanes` lanes, for all of them. The whole warp must call it.
template <class Combine, int kLanes = kWarpSize>
__device__ inline float across_lanes(float value) {
#pragma unroll
  for (int distance = kLanes / 2; distance > 0; distance /= 2) {
    value = Combine()(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}

/// Over a block of whole warps, for all its threads.
template <class Combine>
__device__ inline float across_block(float value) {
  __shared__ float of_warps[kWarpSize];
  value = across_lanes<Combine>(value);
  if (blockDim.x == kWarpSize) return value;
  const unsigned lane = threadIdx.x % kWarpSize;
  if (lane == 0) of_warps[threadIdx.x / kWarpSize] = value;
  __syncthreads();
  value = lane < blockDim.x / kWarpSize ? of_warps[lane] : Combine::identity();
  // The next call writes the same memory.
  __syncthreads();
  return across_lanes<Combine>(value);
}

}  // namespace rw::cuda
