#include "kernels/cpu/group_norm.h"

#include "tests/kernels/cpu/support.h"

namespace rw::cpu {
namespace {

Doubles slow_group_norm(const GroupNorm& n) {
  const int64_t members = n.channels / n.groups, count = n.batch * n.channels * n.pixels;
  const auto channel = [&](int64_t i) { return (n.channels_last ? i : i / n.pixels) % n.channels; };
  const auto group = [&](int64_t i) {
    return i / (n.channels * n.pixels) * n.groups + channel(i) / members;
  };
  const auto size = static_cast<double>(members * n.pixels);
  Doubles means(n.batch * n.groups), variances = means, y;
  for (int64_t i = 0; i < count; ++i) means[group(i)] += n.x[i] / size;
  for (int64_t i = 0; i < count; ++i)
    variances[group(i)] += std::pow(n.x[i] - means[group(i)], 2) / size;
  for (int64_t i = 0; i < count; ++i) {
    const double z = (n.x[i] - means[group(i)]) / std::sqrt(variances[group(i)] + n.epsilon) *
                         n.gamma[channel(i)] +
                     n.beta[channel(i)];
    y.push_back(z / (1 + std::exp(-z)));
  }
  return y;
}

}  // namespace

TEST_CASE("GroupNorm with SiLU, in both layouts, in place, and far from 0") {
  for (GroupNorm norm :
       {GroupNorm{2, 21, 131, 3}, GroupNorm{1, 4, 4200, 2}, GroupNorm{3, 6, 1, 1}}) {
    for (const int variant : {0, 1, 2, 3}) {
      const float offset = variant < 2 ? 0 : 1000;
      Floats x = random_floats(norm.batch * norm.channels * norm.pixels);
      for (float& value : x) value += offset;
      const Floats gamma = random_floats(norm.channels), beta = random_floats(norm.channels);
      norm.channels_last = variant % 2 == 1;
      norm.x = x.data();
      norm.gamma = gamma.data();
      norm.beta = beta.data();
      norm.epsilon = 0.01F;
      norm.activation = {Activation::Swish, 1};
      const Doubles want = slow_group_norm(norm);
      on_each_target([&](ThreadPool& pool) {
        Floats y = x;
        norm.x = norm.y = y.data();
        run_with_scratch(norm, pool);
        check_close(y, want, offset == 0 ? 3e-6 : 1e-3);
      });
    }
  }
}

}  // namespace rw::cpu
