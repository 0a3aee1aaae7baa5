#include "bench/limits.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "kernels/cpu/simd.h"
#include "kernels/cpu/thread_pool.h"
#include "kernels/cpu/weight_memory.h"

namespace rw::bench {
namespace {

using Vector128 = float __attribute__((vector_size(16)));
using Vector256 = float __attribute__((vector_size(32)));
using Vector512 = float __attribute__((vector_size(64)));

constexpr int kChains = 12;
constexpr int64_t kRounds = 4'000'000;

/// Independent multiply-adds in registers, and nothing else.
template <class Vector>
[[gnu::always_inline]] inline float multiply_add(float factor) {
  Vector chains[kChains];
  for (int i = 0; i < kChains; ++i) chains[i] = Vector{} + static_cast<float>(i);
  for (int64_t round = 0; round < kRounds; ++round) {
#pragma GCC unroll 12
    for (Vector& chain : chains) chain = chain * factor + factor;
  }
  Vector total{};
  for (const Vector& chain : chains) total += chain;
  float sum = 0;
  for (size_t lane = 0; lane < sizeof(Vector) / sizeof(float); ++lane) sum += total[lane];
  return sum;
}

#if defined(__x86_64__)
[[gnu::target("avx512f")]] float multiply_add_512(float factor) {
  return multiply_add<Vector512>(factor);
}
[[gnu::target("avx2,fma")]] float multiply_add_256(float factor) {
  return multiply_add<Vector256>(factor);
}
#endif

template <class Work>
double shortest_time(int threads, const Work& work) {
  cpu::ThreadPool pool(threads);
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int trial = 0; trial < 12; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    pool.run(threads, [&](int64_t part, int) { work(part); });
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count();
}

}  // namespace

double peak_flops_per_second(int threads) {
  const int lanes = std::max(cpu::simd().lanes, 4);
  const double seconds = shortest_time(threads, [&](int64_t) {
    volatile float value = 0.5F;
#if defined(__x86_64__)
    if (lanes > 4) {
      value = lanes == 16 ? multiply_add_512(value) : multiply_add_256(value);
      return;
    }
#endif
    value = multiply_add<Vector128>(value);
  });
  return 2.0 * threads * lanes * kChains * kRounds / seconds;
}

double peak_read_bytes_per_second(int threads) {
  // One word of each cache line, from eight places in turn, on huge pages: the fastest way we know.
  constexpr int64_t kStreams = 8;
  const int64_t stream_bytes = ((int64_t{512} << 20) / threads / kStreams / 4096 | 1) * 4096;
  const int64_t bytes = stream_bytes * kStreams * threads;
  const std::shared_ptr<std::byte> memory = cpu::allocate_weights(bytes);
  std::memset(memory.get(), 1, bytes);
  const double seconds = shortest_time(threads, [&](int64_t part) {
    const volatile std::byte* start = memory.get() + part * kStreams * stream_bytes;
    for (int64_t at = 0; at < stream_bytes; at += 64) {
      for (int64_t stream = 0; stream < kStreams; ++stream) {
        [[maybe_unused]] const std::byte word = start[stream * stream_bytes + at];
      }
    }
  });
  return static_cast<double>(bytes) / seconds;
}

}  // namespace rw::bench
