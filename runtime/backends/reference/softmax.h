#pragma once

// The softmax that several plain kernels share.

#include <cmath>
#include <cstdint>

namespace rw::reference {

/// Softmax, or its logarithm, of `length` elements that lie `step` apart. `out` may be `in`.
template <class T>
void softmax_lane(const T* in, T* out, int64_t length, int64_t step, bool logarithm) {
  const int64_t end = length * step;
  T peak = -INFINITY;
  for (int64_t i = 0; i < end; i += step) peak = in[i] > peak ? in[i] : peak;
  double sum = 0;
  for (int64_t i = 0; i < end; i += step) {
    const T shifted = in[i] - peak, weight = std::exp(shifted);
    out[i] = logarithm ? shifted : weight;
    sum += weight;
  }
  const auto total = static_cast<T>(logarithm ? std::log(sum) : sum);
  for (int64_t i = 0; i < end; i += step) out[i] = logarithm ? out[i] - total : out[i] / total;
}

}  // namespace rw::reference
