#include <cmath>

#include "tests/runtime/cpu/trial.h"

namespace rw {

TEST_CASE("rw.Attention on packed heads, with rotary embedding and a cache") {
  for (const DType dtype : kFloatTypes) {
    for (const int64_t past : {0, 6}) {
      Trial t(dtype);
      t.output("rw.Attention",
               {t.input({2, 5, 8 * 6}), nullptr, nullptr, nullptr,
                t.input(t.random(DType::Bool, {2, 1, 1, 5 + past})), nullptr, t.input({1, 1, 5, 4}),
                t.input({2, 1, 5, 4}), t.input({2, 2, past, 6}), t.input({2, 2, past, 6})},
               {{"heads", 4},
                {"kv_heads", 2},
                {"scale", 0.4F},
                {"causal", 1},
                {"merged", 1},
                {"interleaved", past / 6}},
               3);
      t.expect("tiled_attention");
    }
  }
}

TEST_CASE("rw.Attention across sequences, with operands of every rank") {
  for (const Sizes& sizes : {Sizes{}, {7}, {5, 1}, {3, 5, 7}, {2, 1, 1, 7}, {2, 3, 5, 7}}) {
    Trial t;
    t.output("rw.Attention",
             {t.input({2, 5, 3 * 4}), t.input({2, 3, 7, 4}), t.input({2, 7, 3 * 9}),
              t.constant(sizes), t.input(t.random(DType::Bool, sizes)), t.input(sizes)},
             {{"heads", 3}, {"kv_heads", 3}, {"fill", -2.0F}, {"replace", std::ssize(sizes) % 2}},
             3);
    t.expect("tiled_attention");
  }
}

TEST_CASE("a wholly hidden row gives what the body gives, for each fill and type") {
  for (const DType dtype : kFloatTypes) {
    for (const float fill : {-1e4F, static_cast<float>(-dtype_max(dtype)), -INFINITY}) {
      INFO(dtype_name(dtype).data(), " ", fill);
      Trial t(dtype);
      Tensor keep = t.random(DType::Bool, {40, 40});
      for (int key = 0; key < 40; ++key) keep.set_integer(3 * 40 + key, 0);
      for (const int variant : {0, 1, 2}) {
        t.output(
            "rw.Attention", {t.input({1, 40, 3 * 3}), nullptr, nullptr, nullptr, t.input(keep)},
            {{"fill", fill}, {"causal", 1}, {"replace", variant % 2}, {"zero_nan", variant / 2}});
      }
      // Next to -1e4, an f32 score keeps only three decimals.
      if (fill == -1e4F) t.tolerance += 1e-3;
      t.expect("tiled_attention");
    }
  }
}

TEST_CASE("rw.Attention with a soft cap and a window, for a prompt and for one token") {
  for (const DType dtype : kFloatTypes) {
    Trial t(dtype);
    for (const int64_t rows : {1, 37}) {
      for (const int causal : {0, 1}) {
        t.output("rw.Attention",
                 {t.input({2, rows, 4 * 16}), nullptr, nullptr, t.input({rows, 70 + rows}), nullptr,
                  nullptr, nullptr, nullptr, t.input({2, 1, 70, 16}), t.input({2, 1, 70, 16})},
                 {{"heads", 2}, {"softcap", 1.5F}, {"window", Ints{3, 2}}, {"causal", causal}}, 3);
      }
    }
    t.expect("tiled_attention");
  }
}

TEST_CASE("under upcast, a mask that would swallow 16-bit scores leaves them") {
  for (const DType dtype : {DType::F16, DType::BF16}) {
    Trial t(dtype);
    Tensor keep = t.random(DType::Bool, {9, 1});
    keep.set_integer(0, 0);
    for (const DType keys : {dtype, DType::F32}) {
      t.output("rw.Attention",
               {t.input(t.random(keys, {1, 9, 4})), t.input(t.random(keys, {1, 9, 4})),
                t.input({1, 9, 4}), nullptr, t.input(keep), t.input(t.random(DType::F32, {9}))},
               {{"upcast", 1}, {"fill", -4096.0F}}, 3);
    }
    t.expect("tiled_attention");
  }
}

TEST_CASE("keys that broadcast along the batch leave rw.Attention to its body") {
  Trial t;
  t.output("rw.Attention", {t.input({2, 1, 5, 4}), t.input({1, 1, 7, 4}), t.input({1, 1, 7, 4})});
  CHECK(!t.compare().contains("tiled_attention"));
}

TEST_CASE("rw.Rotary, whole and partial") {
  for (const int interleaved : {0, 1}) {
    Trial t;
    for (const int64_t width : {6, 38}) {
      t.output("rw.Rotary",
               {t.input({2, 3, 5, 38}), t.input({5, width}), t.input({2, 1, 5, width})},
               {{"interleaved", interleaved}});
    }
    t.expect("rotary");
  }
}

}  // namespace rw
