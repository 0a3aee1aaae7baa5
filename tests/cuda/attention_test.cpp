#include "tests/cuda/device_trial.h"

namespace rw {
namespace {

Attributes heads_of(int64_t heads, int64_t kv_heads, Attributes more = {}) {
  more.set("heads", heads);
  more.set("kv_heads", kv_heads);
  more.set("scale", 0.4F);
  return more;
}

std::string attention_kernel(DType dtype) {
  return dtype == DType::F32 ? "cuda_tiled_attention" : "cuda_tensor_core_attention";
}

}  // namespace

TEST_CASE("attention crosses tiles of queries, keys and columns") {
  for (const DType dtype : kDeviceFloats) {
    DeviceTrial t(dtype);
    t.result("rw.Attention",
             {t.given({2, 1, 67, 24}), t.given({2, 1, 131, 24}), t.given({2, 1, 131, 8})},
             heads_of(1, 1));
    t.result("rw.Attention", {t.given({1, 5, 256}), t.given({1, 70, 128}), t.given({1, 70, 72})},
             heads_of(2, 1, {{"merged", int64_t{1}}}));
    t.result("rw.Attention", {t.given({2, 9, 8 * 64})}, heads_of(4, 2));
    t.expect(attention_kernel(dtype));
  }
}

TEST_CASE("odd and wide heads take the tiled kernel in any type") {
  for (const DType dtype : kDeviceFloats) {
    DeviceTrial t(dtype);
    t.result("rw.Attention", {t.given({1, 3, 6 * 5})}, heads_of(2, 2));
    t.result("rw.Attention",
             {t.given({1, 1, 3, 136}), t.given({1, 1, 9, 136}), t.given({1, 1, 9, 203})},
             heads_of(1, 1));
    t.expect("cuda_tiled_attention");
  }
}

TEST_CASE("attention applies a bias, a keep mask and an added mask, each broadcast") {
  for (const DType dtype : kDeviceFloats) {
    DeviceTrial t(dtype);
    Value *q = t.given({2, 2, 19, 8}), *k = t.given({2, 2, 70, 8}), *v = t.given({2, 2, 70, 8});
    t.result("rw.Attention",
             {q, k, v, t.given({2, 19, 70}), t.given(t.random({2, 1, 1, 70}, DType::Bool)),
              t.given({19, 70})},
             heads_of(2, 2, {{"fill", -2.0F}, {"replace", int64_t{1}}}));
    t.result("rw.Attention", {q, k, v, t.given({19, 1})},
             heads_of(2, 2, {{"fill", -1.0F}, {"causal", int64_t{1}}}));
    t.expect(attention_kernel(dtype));
  }
}

TEST_CASE("tiles that a mask hides are skipped at the start, in the middle and at the end") {
  for (const DType dtype : kDeviceFloats) {
    for (const double fill : {-HUGE_VAL, -dtype_max(dtype)}) {
      CAPTURE(fill);
      DeviceTrial t(dtype);
      // One query sees the second tile and one key of the fourth, and the other sees nothing.
      Numbers keep(2 * 304, 0), added(2 * 304, fill);
      for (int key = 64; key < 304; ++key) {
        if (key >= 128 && key != 237) continue;
        keep[key] = 1;
        added[key] = 0;
      }
      Value *q = t.given({1, 2, 8}), *kv = t.given({1, 304, 8});
      const Attributes settings{
          {"fill", static_cast<float>(fill)}, {"replace", 1}, {"zero_nan", 1}};
      for (const int64_t rows : {1, 2}) {
        keep.resize(rows * 304, 0);
        added.resize(rows * 304, fill);
        t.result("rw.Attention",
                 {q, kv, kv, nullptr, t.given(make(DType::Bool, {rows, 304}, keep))}, settings);
        t.result("rw.Attention",
                 {q, kv, kv, nullptr, nullptr, t.given(make(dtype, {rows, 304}, added))}, settings);
      }
      t.expect(attention_kernel(dtype));
    }
  }
}

TEST_CASE("causal attention stops early only where hidden keys weigh nothing") {
  for (const DType dtype : kDeviceFloats) {
    for (const float fill : {-INFINITY, static_cast<float>(-dtype_max(dtype))}) {
      CAPTURE(fill);
      DeviceTrial t(dtype);
      Value* qkv = t.given({1, 140, 24});
      // Padding on the left hides all that the first queries could see.
      Tensor padding = make(DType::Bool, {140}, Numbers(140, 1));
      for (int key = 0; key < 3; ++key) padding.set_number(key, 0);
      Value* keep = t.given(padding);
      const Attributes causal = heads_of(1, 1, {{"causal", int64_t{1}}, {"fill", fill}});
      t.result("rw.Attention", {qkv}, causal);
      for (const char* flag : {"replace", "zero_nan"}) {
        Attributes flagged = causal;
        flagged.set(flag, int64_t{1});
        t.result("rw.Attention", {qkv, nullptr, nullptr, nullptr, keep}, flagged);
      }
      t.expect(attention_kernel(dtype));
    }
  }
}

TEST_CASE("attention caps its scores, and weighs keys outside a window only where they count") {
  for (const DType dtype : {DType::F32, DType::BF16}) {
    DeviceTrial t(dtype);
    Value *q = t.given({1, 70, 8}), *kv = t.given({1, 200, 8});
    // Padding on the right hides the whole window of the last queries.
    Tensor padding = make(DType::Bool, {200}, Numbers(200, 1));
    for (int key = 190; key < 200; ++key) padding.set_number(key, 0);
    t.result("rw.Attention", {q, kv, kv, nullptr, t.given(padding)},
             heads_of(1, 1, {{"window", Ints{4, -1}}, {"causal", 1}, {"fill", -1e31F}}));
    t.result("rw.Attention", {q, kv, kv},
             heads_of(1, 1, {{"window", Ints{65, 2}}, {"softcap", 0.5F}}));
    t.result("rw.Attention", {q, kv, kv},
             heads_of(1, 1, {{"window", Ints{1, 1}}, {"fill", -2.0F}}));
    t.result("rw.Attention", {kv, q, q}, heads_of(1, 1, {{"window", Ints{INT32_MAX, -1}}}));
    t.expect(attention_kernel(dtype));
  }
}

TEST_CASE("a few queries split a long cache between blocks") {
  for (const DType dtype : {DType::F32, DType::F16}) {
    DeviceTrial t(dtype);
    Value *q = t.given({1, 2, 16}), *kv = t.given({1, 650, 8});
    Tensor keep = make(DType::Bool, {2, 1}, {0, 1});
    t.result("rw.Attention", {q, kv, kv}, heads_of(2, 1, {{"causal", 1}, {"merged", 1}}));
    t.result("rw.Attention", {q, kv, kv, nullptr, t.given(keep)},
             heads_of(2, 1, {{"window", Ints{520, -1}}, {"zero_nan", 1}}));
    t.expect(attention_kernel(dtype));
  }
}

TEST_CASE("under upcast, a fill that would swallow 16-bit scores leaves them") {
  for (const int64_t size : {8, 5}) {
    DeviceTrial t(DType::F16);
    Value *x = t.given({1, 1, 2, size}), *keep = t.given(make(DType::Bool, {2, 1}, {0, 1}));
    t.result("rw.Attention", {x, x, x, t.given(t.random({2}, DType::F32)), keep},
             {{"upcast", 1}, {"fill", -4096.0F}});
    t.expect(size == 8 ? "cuda_tensor_core_attention" : "cuda_tiled_attention");
  }
}

TEST_CASE("attention rotates, and extends a cache that may be empty") {
  for (const DType dtype : kDeviceFloats) {
    for (const int64_t past : {0, 66}) {
      DeviceTrial t(dtype);
      const std::vector<Value*> operands{t.given({2, 3, 4 * 16}),
                                         nullptr,
                                         nullptr,
                                         nullptr,
                                         nullptr,
                                         nullptr,
                                         t.given({2, 1, 3, 12}),
                                         t.given({3, 12}),
                                         t.given({2, 1, past, 16}),
                                         t.given({2, 1, past, 16})};
      t.result("rw.Attention", operands, heads_of(2, 1, {{"causal", int64_t{1}}}), 3);
      t.result("rw.Attention", operands, heads_of(2, 1, {{"interleaved", int64_t{1}}}));
      t.expect(attention_kernel(dtype));
    }
  }
}

TEST_CASE("rotary embedding takes any even width, in both pairings") {
  for (const DType dtype : kDeviceFloats) {
    DeviceTrial t(dtype);
    Value* x = t.given({2, 3, 5, 18});
    for (const int64_t width : {2, 6, 10, 16, 18}) {
      for (const int64_t interleaved : {0, 1}) {
        t.result("rw.Rotary", {x, t.given({5, width}), t.fixed({2, 1, 5, width})},
                 {{"interleaved", interleaved}});
      }
    }
    t.expect("cuda_rotary");
  }
}

}  // namespace rw
