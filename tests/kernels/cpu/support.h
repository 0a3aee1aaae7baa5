#pragma once

#include <doctest/doctest.h>

#include <cmath>
#include <cstdlib>
#include <memory>
#include <vector>

#include "kernels/cpu/simd.h"
#include "kernels/cpu/sizes.h"
#include "kernels/cpu/thread_pool.h"

namespace rw::cpu {

using Floats = std::vector<float>;
using Doubles = std::vector<double>;

/// Spread evenly over [-scale, scale], and different at each call.
inline Floats random_floats(int64_t count, float scale = 1) {
  static uint64_t state = 1;
  Floats values(count);
  for (float& value : values) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    value = scale * (static_cast<float>(state >> 40) / 0x1p23F - 1);
  }
  return values;
}

/// A result that shows every element that was not written.
inline Floats poisoned(int64_t count) { return Floats(count, -7e30F); }

/// Runs `check(pool)` on each instruction set that this CPU has.
template <class Check>
void on_each_target(const Check& check) {
  ThreadPool pool(3);
  for (const Simd* table : supported_simd()) {
    INFO("target ", doctest::String(table->name));
    use_simd(*table);
    check(pool);
  }
  use_simd(*supported_simd().front());
}

/// Runs a kernel on exactly the scratch that it asks for, filled with NaN.
template <class Problem>
void run_with_scratch(const Problem& problem, ThreadPool& pool) {
  const size_t bytes = scratch_bytes(problem, pool.size());
  const std::unique_ptr<void, decltype(&std::free)> memory(
      std::aligned_alloc(64, round_up(static_cast<int64_t>(bytes), 64)), std::free);
  std::fill_n(static_cast<unsigned char*>(memory.get()), bytes, 0xff);
  run(problem, static_cast<std::byte*>(memory.get()), pool);
}

/// Each element is within `tolerance * (1 + |wanted|)`, or is the same infinity, or also NaN.
inline void check_close(const Floats& got, const Doubles& want, double tolerance) {
  REQUIRE(got.size() == want.size());
  size_t i = 0;
  while (i < got.size() && (got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i])) ||
                            (std::isfinite(want[i]) &&
                             std::abs(got[i] - want[i]) <= tolerance * (1 + std::abs(want[i]))))) {
    ++i;
  }
  CHECK_MESSAGE(i == got.size(), "element ", i, " is ", got[i], ", not ", want[i]);
}

inline double slow_activation(const Activation& activation, double x) {
  const double alpha = activation.alpha;
  const double beta = activation.beta;
  const auto clip = [](double v, double low, double high) {
    v = v < low ? low : v;
    return v > high ? high : v;
  };
  using Kind = Activation::Kind;
  switch (activation.kind) {
    case Kind::None: return x;
    case Kind::Clip: return clip(x, alpha, beta);
    case Kind::LeakyRelu: return x < 0 ? alpha * x : x;
    case Kind::Tanh: return std::tanh(x);
    case Kind::Sigmoid: return 1 / (1 + std::exp(-x));
    case Kind::Sqrt: return std::sqrt(x);
    case Kind::Abs: return std::abs(x);
    case Kind::Gelu: return x * (1 + std::erf(x / std::sqrt(2))) / 2;
    case Kind::GeluTanh:
      return x * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
    case Kind::Swish: return x * (1 / (1 + std::exp(-alpha * x)));
    case Kind::HardSwish: return x * clip(x / 6 + 0.5, 0, 1);
    case Kind::HardSigmoid: return clip(alpha * x + beta, 0, 1);
    case Kind::Mish: return x * std::tanh(std::log1p(std::exp(x)));
  }
  return NAN;
}

constexpr Activation kRelu{Activation::Kind::Clip, 0, INFINITY};
constexpr Activation kGelu{Activation::Kind::Gelu};

}  // namespace rw::cpu
