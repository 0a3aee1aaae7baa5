#include "kernels/cpu/backward/norm_gradient.h"

#include <algorithm>

#include "kernels/cpu/rows.h"

namespace rw::cpu {
namespace {

/// Each run of rows has its own sums, so the result does not depend on the threads.
int64_t run_count(const NormGradient& norm) {
  constexpr int64_t kMostRuns = 128;
  return std::clamp<int64_t>(std::min(norm.rows / 16, norm.rows * norm.width / kElementGrain), 1,
                             kMostRuns);
}

}  // namespace

size_t scratch_bytes(const NormGradient& norm) {
  return 2 * run_count(norm) * norm.width * sizeof(float);
}

void run(const NormGradient& norm, std::byte* scratch, ThreadPool& pool) {
  const int64_t runs = run_count(norm), width = norm.width;
  auto* dgammas = reinterpret_cast<float*>(scratch);
  float* dbetas = dgammas + runs * width;
  const Simd& table = simd();
  pool.run(runs, [&](int64_t index, int) {
    float *dgamma = dgammas + index * width, *dbeta = dbetas + index * width;
    std::fill_n(dgamma, width, 0.0F);
    std::fill_n(dbeta, width, 0.0F);
    for (int64_t row = norm.rows * index / runs; row < norm.rows * (index + 1) / runs; ++row) {
      table.norm_gradient({width, norm.dy + row * width, norm.x + row * width, norm.gamma,
                           norm.epsilon, norm.centered, norm.dx + row * width, dgamma, dbeta});
    }
  });
  if (norm.dgamma) sum_columns(dgammas, norm.dgamma, 1, runs, width, 1, pool);
  if (norm.dbeta) sum_columns(dbetas, norm.dbeta, 1, runs, width, 1, pool);
}

}  // namespace rw::cpu
