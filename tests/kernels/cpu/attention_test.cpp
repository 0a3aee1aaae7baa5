#include "kernels/cpu/attention.h"

#include <algorithm>
#include <cfloat>
#include <deque>

#include "tests/kernels/cpu/support.h"

namespace rw::cpu {
namespace {

Doubles slow_row(const Attention& a, const Heads<const float>& x, int64_t b, int64_t h, int64_t i) {
  const float* from = x.row(b, h, i);
  Doubles row(from, from + a.key_size);
  const int64_t half = a.rotary_width / 2;
  for (int64_t d = 0; d < a.rotary_width; ++d) {
    const double turned = a.interleaved ? (d % 2 ? from[d - 1] : -from[d + 1])
                                        : (d < half ? -from[d + half] : from[d - half]);
    row[d] = row[d] * a.cos.row(b, h, i)[d] + turned * a.sin.row(b, h, i)[d];
  }
  return row;
}

/// Masks are added in f32, where a large fill swallows the score.
float slow_score(const Attention& a, double product, int64_t b, int64_t h, int64_t i, int64_t j) {
  const auto entry = [&](const auto& m) { return m.row(b, h, i)[m.broadcasts_columns ? 0 : j]; };
  product *= a.scale;
  if (a.softcap > 0) product = a.softcap * std::tanh(product / a.softcap);
  auto score = static_cast<float>(product + (a.bias ? entry(a.bias) : 0));
  const int64_t after = j - std::min(i + a.keys() - a.queries, a.last_place);
  if ((a.keep && !entry(a.keep)) || (a.causal && after > 0) || (a.ahead >= 0 && after > a.ahead) ||
      (a.behind >= 0 && -after > a.behind)) {
    score = a.replace ? a.fill : score + a.fill;
  }
  return score + (a.mask ? entry(a.mask) : 0);
}

void slow_head(const Attention& a, int64_t b, int64_t h, Doubles& results) {
  const int64_t g = h / (a.heads / a.kv_heads);
  std::vector<Doubles> keys;
  std::vector<const float*> values;
  for (int64_t j = 0; j < a.past_keys; ++j) {
    keys.emplace_back(a.past_k.row(b, g, j), a.past_k.row(b, g, j) + a.key_size);
    values.push_back(a.past_v.row(b, g, j));
  }
  for (int64_t j = 0; j < a.new_keys; ++j) {
    keys.push_back(slow_row(a, a.k, b, g, j));
    values.push_back(a.v.row(b, g, j));
  }
  for (int64_t i = 0; i < a.queries; ++i) {
    const Doubles q = slow_row(a, a.q, b, h, i);
    Doubles weights;
    for (int64_t j = 0; j < a.keys(); ++j) {
      double product = 0;
      for (int64_t d = 0; d < a.key_size; ++d) product += q[d] * keys[j][d];
      weights.push_back(slow_score(a, product, b, h, i, j));
    }
    const double top = *std::max_element(weights.begin(), weights.end());
    double sum = 0;
    for (double& weight : weights) sum += weight = std::exp(weight - top);
    for (int64_t d = 0; d < a.value_size; ++d) {
      double total = 0;
      for (int64_t j = 0; j < a.keys(); ++j) total += weights[j] / sum * values[j][d];
      results.push_back(a.zero_nan && std::isnan(sum) ? 0 : total);
    }
  }
}

struct AttentionCase {
  Attention a;
  std::deque<Floats> owned;
  std::vector<uint8_t> keep;

  explicit AttentionCase(const Attention& sizes) : a(sizes) {
    a.scale = 0.7F;
    a.q = random_heads(a.heads, a.queries, a.key_size);
    a.k = random_heads(a.kv_heads, a.new_keys, a.key_size);
    a.v = random_heads(a.kv_heads, a.new_keys, a.value_size);
    a.past_k = random_heads(a.kv_heads, a.past_keys, a.key_size);
    a.past_v = random_heads(a.kv_heads, a.past_keys, a.value_size);
    a.cos = random_heads(1, a.queries, a.rotary_width);
    a.sin = random_heads(1, a.queries, a.rotary_width);
  }

  /// Laid out `[batch, rows, heads, size]`.
  Heads<const float> random_heads(int64_t heads, int64_t rows, int64_t size) {
    owned.push_back(random_floats(a.batch * rows * heads * size));
    return {owned.back().data(), rows * heads * size, heads > 1 ? size : 0, heads * size};
  }

  template <class Visible>
  void set_keep(const Visible& visible) {
    for (int64_t i = 0; i < a.queries * a.keys(); ++i)
      keep.push_back(visible(i / a.keys(), i % a.keys()));
    a.keep = {keep.data(), 0, 0, a.keys()};
  }

  void check(double tolerance = 3e-6) {
    Doubles want;
    for (int64_t i = 0; i < a.batch * a.heads; ++i) slow_head(a, i / a.heads, i % a.heads, want);
    on_each_target([&](ThreadPool& pool) {
      for (const bool blas : {false, true}) {
        Floats y = poisoned(std::ssize(want));
        const int64_t head = a.queries * a.value_size;
        a.y = {y.data(), a.heads * head, head, a.value_size};
        a.use_blas = blas;
        run_with_scratch(a, pool);
        check_close(y, want, tolerance);
      }
    });
  }
};

}  // namespace

TEST_CASE("attention on odd sizes, with grouped heads, a cache and rotary embedding") {
  for (const bool interleaved : {false, true}) {
    for (const Attention& sizes :
         {Attention{2, 4, 2, 7, 7, 5, 22, 9}, Attention{1, 3, 1, 1, 1, 560, 20, 64},
          Attention{1, 2, 2, 2, 2, 0, 18, 128}, Attention{1, 2, 1, 41, 41, 530, 18, 3}}) {
      Attention rotated = sizes;
      rotated.rotary_width = 18;
      rotated.causal = rotated.interleaved = interleaved;
      AttentionCase(rotated).check();
    }
  }
}

TEST_CASE("attention with a bias and a mask, broadcast or not") {
  AttentionCase c({2, 2, 2, 5, 540, 0, 5, 70});
  c.a.bias = c.random_heads(2, 5, 540);
  c.a.mask = c.random_heads(1, 1, 540);
  c.a.mask.row_stride = 0;
  c.check();
  c.a.bias.broadcasts_columns = true;
  c.set_keep([](int64_t i, int64_t) { return i != 2; });
  c.a.keep.broadcasts_columns = true;
  c.check();
}

TEST_CASE("a padding mask counts where only some tiles of keys have padding") {
  AttentionCase c({2, 2, 2, 23, 600, 0, 5, 7});
  Floats padding(2 * 600);
  std::fill(padding.end() - 50, padding.end(), -FLT_MAX);
  c.a.mask = {padding.data(), 600};
  c.check();
}

TEST_CASE("hidden keys and wholly hidden rows give what the formula gives, for each fill") {
  for (const float fill : {-3.0F, -1e4F, -FLT_MAX, -INFINITY}) {
    for (const int variant : {0, 1, 2, 3}) {
      INFO("fill ", fill, ", variant ", variant);
      AttentionCase c({1, 1, 1, 80, variant == 3 ? 50 : 200, 0, 4, 3});
      c.a.fill = fill;
      c.a.replace = variant == 1;
      c.a.zero_nan = c.a.causal = variant >= 2;
      if (variant < 3)
        c.set_keep([](int64_t i, int64_t j) { return i != 3 && j >= 70 + i / 2 && j < 90 + i; });
      // Next to -1e4, a score keeps only three decimals.
      c.check(fill == -1e4F ? 1e-3 : 3e-6);
    }
  }
}

TEST_CASE("hidden keys count when their scores or a mask outweigh the fill") {
  for (const int variant : {0, 1, 2}) {
    AttentionCase c({1, 1, 1, 5, 100, 0, 4, 3});
    c.a.fill = -1e4F;
    c.set_keep([](int64_t, int64_t j) { return j < 10; });
    Floats lift(100);
    lift[99] = 2e4F;
    if (variant == 0) std::fill_n(const_cast<float*>(c.a.k.row(0, 0, 99)), 4, 1e6F);
    if (variant == 1) c.a.bias = {lift.data()};
    if (variant == 2) c.a.mask = {lift.data()};
    c.check();
  }
}

TEST_CASE("a soft cap and a window, for a prompt and for one or two new tokens") {
  for (const Attention& sizes :
       {Attention{1, 2, 1, 110, 110, 70, 4, 3}, Attention{1, 2, 1, 1, 1, 900, 4, 16},
        Attention{1, 1, 1, 2, 2, 900, 4, 16}, Attention{1, 1, 1, 90, 20, 0, 4, 3}}) {
    for (const int variant : {0, 1, 2, 3}) {
      INFO(sizes.queries, " queries, variant ", variant);
      AttentionCase c(sizes);
      c.a.behind = std::min(c.a.keys() * 2 / 3, variant == 0 ? int64_t{0} : 600);
      c.a.ahead = variant == 1 ? 9 : -1;
      c.a.causal = c.a.zero_nan = variant != 1;
      c.a.softcap = variant % 2 ? 0.5F : 0;
      c.a.fill = variant == 2 ? -3 : variant == 3 ? -FLT_MAX : -INFINITY;
      // The last query's window is all padding, so that it weighs every key alike.
      if (variant == 3) c.set_keep([&](int64_t, int64_t j) { return j < c.a.keys() / 4; });
      if (variant == 0) c.a.last_place = c.a.keys() / 2;
      c.check();
    }
  }
}

TEST_CASE("a new token does not read the cache behind its window") {
  for (const int64_t behind : {20, 700}) {
    AttentionCase c({1, 2, 1, 1, 1000, 0, 4, 16});
    c.a.behind = behind;
    Doubles want;
    for (const int64_t head : {0, 1}) slow_head(c.a, 0, head, want);
    std::fill_n(const_cast<float*>(c.a.v.data), (999 - behind - kMaxPanelWidth) * 16, NAN);
    on_each_target([&](ThreadPool& pool) {
      Floats y = poisoned(32);
      c.a.y = {y.data(), 32, 16, 16};
      run_with_scratch(c.a, pool);
      check_close(y, want, 3e-6);
    });
  }
}

}  // namespace rw::cpu
