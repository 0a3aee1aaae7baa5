// The backward kernels, against their bodies, on each instruction set.

#include <cmath>

#include "kernels/cpu/simd.h"
#include "tests/runtime/cpu/trial.h"

namespace rw {
namespace {

void on_each_table(absl::FunctionRef<void()> check) {
  for (const cpu::Simd* table : cpu::supported_simd()) {
    INFO(std::string(table->name));
    cpu::use_simd(*table);
    check();
  }
  cpu::use_simd(*cpu::supported_simd().front());
}

void expect_attention_grad(Trial& t, Value* q, Value* k, Value* v, std::array<Value*, 3> masks,
                           const Attributes& attributes, size_t results = 3) {
  const auto [bias, keep, mask] = masks;
  Value* y = t.node("rw.Attention", {q, k, v, bias, keep, mask}, attributes);
  t.output("rw.AttentionGrad", {t.input(*y->type.sizes()), y, q, k, v, bias, keep, mask},
           attributes, results);
  for (const int threads : {1, 3})
    CHECK(t.compare({.threads = threads}) ==
          std::set<std::string>{"tiled_attention", "tiled_attention_grad"});
}

}  // namespace

TEST_CASE("the gradient of weights, across slabs, blocks and bands") {
  on_each_table([] {
    for (const auto [rows, inputs, outputs] :
         {std::array<int64_t, 3>{1, 1, 1}, {300, 7, 70}, {5, 401, 33}, {2, 3, 4100}}) {
      Trial t;
      t.output("rw.LinearGrad", {t.input({2, rows, inputs}), t.input({2, rows, outputs})});
      t.expect("linear_grad");
    }
  });
}

TEST_CASE("weights that change meet tall blocks of rows") {
  for (const int64_t transposed : {0, 1}) {
    Trial t;
    t.output("rw.Linear",
             {t.input({530, 300}), t.input(transposed ? Sizes{70, 300} : Sizes{300, 70}),
              t.input({70}), t.input({530, 70})},
             {{"transposed", transposed}});
    t.expect("unpacked_linear");
  }
}

TEST_CASE("the gradients of norms and activations, and sums of rows") {
  on_each_table([] {
    for (const DType dtype : kFloatTypes) {
      for (const int64_t centered : {0, 1}) {
        Trial t(dtype);
        t.output("rw.NormGrad", {t.input({3, 50, 131}), t.input({3, 50, 131}), t.input({131})},
                 {{"centered", centered}}, 2 + centered);
        t.expect("norm_grad");
      }
    }
    for (const char* name : {"Gelu", "GeluTanh", "Swish"}) {
      Trial t;
      const Tensor x =
          Tensor::from_numbers(DType::F32, {7}, std::array{-99., -5., -1., 0., .3, 4., 99.});
      t.output("rw.ActivationGrad", {t.input({5}), t.input({5})},
               {{"activation", std::string(name)}});
      t.output("rw.ActivationGrad", {t.input({7}), t.input(x)},
               {{"activation", std::string(name)}, {"alpha", 1.7F}});
      t.expect("activation_grad");
    }
    Trial t;
    t.output("ReduceSum", {t.input({2, 30, 10, 37}), t.constant(Tensor::list({-2, 1}))});
    t.expect("column_sum");
  });
}

TEST_CASE("attention's gradients over several blocks and tiles, causal under each fill") {
  on_each_table([] {
    for (const float fill : {-INFINITY, -1e4F, -1.0F}) {
      Trial t;
      expect_attention_grad(
          t, t.input({1, 140, 2 * 6}), t.input({1, 1, 270, 6}), t.input({1, 270, 5}), {},
          {{"heads", 2}, {"kv_heads", 1}, {"scale", 0.7F}, {"causal", 1}, {"fill", fill}});
    }
  });
}

TEST_CASE("attention's gradients under a soft cap and in a window, with tiles on both sides") {
  on_each_table([] {
    for (const float fill : {-INFINITY, -1.0F}) {
      for (const int64_t causal : {0, 1}) {
        Trial t;
        Tensor keep = t.random(DType::Bool, {400});
        for (int key = 0; key < 400; key += 2) keep.set_integer(key, 1);
        expect_attention_grad(t, t.input({1, 270, 4}), t.input({1, 400, 4}), t.input({1, 400, 3}),
                              {nullptr, t.input(keep)},
                              {{"softcap", causal ? 0.0F : 1.5F},
                               {"window", std::vector<int64_t>{70, 9}},
                               {"causal", causal},
                               {"replace", causal},
                               {"fill", fill}});
      }
    }
  });
}

TEST_CASE("attention's gradients under masks of every rank, with wide heads") {
  for (const Sizes& sizes : {Sizes{}, {7}, {5, 1}, {3, 5, 7}, {2, 1, 1, 7}}) {
    Trial t;
    expect_attention_grad(
        t, t.input({2, 3, 5, 70}), t.input({2, 7, 3 * 70}), t.input({2, 3, 7, 66}),
        {t.input(sizes), t.input(t.random(DType::Bool, sizes)), t.constant(sizes)},
        {{"heads", 3}, {"kv_heads", 3}, {"fill", -2.0F}, {"replace", std::ssize(sizes) % 2}},
        1 + sizes.size() % 3);
  }
}

TEST_CASE("a wholly hidden row has the gradients that the body gives") {
  for (const float fill : {-1e30F, -INFINITY}) {
    Trial t;
    Tensor keep = t.random(DType::Bool, {4, 6});
    for (int key = 0; key < 6; ++key) keep.set_integer(6 + key, 0);
    expect_attention_grad(t, t.input({1, 4, 3}), t.input({1, 6, 3}), t.input({1, 6, 3}),
                          {nullptr, t.input(keep)},
                          {{"fill", fill}, {"replace", 1}, {"zero_nan", 1}});
  }
}

}  // namespace rw
