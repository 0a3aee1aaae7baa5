#include "kernels/cpu/simd.h"
#include "tests/runtime/cpu/trial.h"

namespace rw {

TEST_CASE("rw.Linear and rw.GatedLinear in each float type") {
  for (const DType dtype : kFloatTypes) {
    Trial t(dtype);
    Value* x = t.input({2, 5, 19});
    t.output("rw.Linear", {x, t.constant({19, 70}), t.constant({70}), t.input({2, 5, 70})},
             activated("Gelu"));
    t.output("rw.Linear", {t.input({19}), t.constant({3, 19})}, {{"transposed", 1}});
    t.output("rw.GatedLinear", {x, t.constant({19, 74}), t.constant({74})}, {{"alpha", 1.0F}});
    t.expect(dtype == DType::F32 ? "packed_linear"
                                 : "packed_linear_" + std::string(dtype_name(dtype)) + "_weights");
    CHECK(t.compare({.matmul = MatMulChoice::Blas}) == std::set<std::string>{"openblas_linear"});
  }
}

TEST_CASE("a residual's memory is reused, but not when it is also the input") {
  Trial t;
  Value* x = t.node("rw.Linear", {t.input({9, 5}), t.constant({5, 130})});
  Value* y = t.node("rw.Linear", {x, t.constant({130, 130}), nullptr, x});
  Value* z = t.node("rw.Linear", {t.input({9, 200}), t.constant({200, 130}), nullptr, y});
  t.output("rw.Linear", {z, t.constant({130, 1})}).tolerance = 1e-3;
  t.expect("packed_linear");
}

TEST_CASE("a residual or bias that broadcasts leaves rw.Linear to its body") {
  Trial t;
  t.output("rw.Linear", {t.input({2, 5, 7}), t.constant({7, 5}), t.constant({5, 1})});
  t.output("rw.Linear", {t.input({2, 5, 7}), t.constant({7, 5}), nullptr, t.input({5, 5})});
  t.output("rw.Linear", {t.input({1, 7}), t.constant({7, 5}), nullptr, t.input({3, 5})});
  CHECK(t.compare().size() > 1);
}

TEST_CASE("rw.SparseLinear, for every position byte") {
  for (const DType dtype : kFloatTypes) {
    Trial t(dtype);
    std::vector<int64_t> positions(4 * 67);
    for (size_t i = 0; i < positions.size(); ++i) positions[i] = static_cast<int64_t>(i % 256);
    for (const int64_t rows : {1, 7}) {
      t.output("rw.SparseLinear",
               {t.input({rows, 16}), t.constant({8, 67}),
                t.constant(Tensor::from_integers(DType::U8, {4, 67}, positions)), t.constant({67}),
                t.input({rows, 67})},
               activated("Relu"));
    }
    t.expect("sparse_linear");
  }
}

TEST_CASE("bf16 precision stays within its rounding") {
  Trial t;
  t.output("rw.Linear", {t.input({9, 33}), t.constant({33, 70})}).tolerance = 0.03;
  CHECK(t.compare({.precision = Precision::BF16})
            .contains(cpu::simd().has_bf16_dot ? "bf16_linear" : "packed_linear_bf16_weights"));
}

TEST_CASE("Gemm and MatMul") {
  Trial t;
  t.output("Gemm", {t.input({5, 9}), t.constant({7, 9}), t.constant({1, 7})}, {{"transB", 1}});
  t.output("Gemm", {t.input({5, 9}), t.input({9, 7}), t.input({5, 7})});
  t.output("MatMul", {t.input({2, 3, 9}), t.input({9, 7})});
  t.output("MatMul", {t.input({2, 1, 5, 9}), t.input({3, 9, 70})});
  t.output("MatMul", {t.input({5, 9}), t.constant({3, 9, 2})});
  t.expect("batched_product, packed_linear, unpacked_linear");
}

TEST_CASE("products that no tuned kernel takes") {
  Trial t;
  t.output("Gemm", {t.input({9, 5}), t.constant({9, 7})}, {{"transA", 1}, {"alpha", 2.0F}});
  t.output("Gemm", {t.input({5, 9}), t.constant({9, 5}), t.constant({5, 1})});
  t.output("MatMul", {t.input({3, 0}), t.constant({0, 4})});
  t.output("MatMul", {t.input({3, 4}), t.constant({4})});
  CHECK(!t.compare().contains("packed_linear"));
}

TEST_CASE("MatMul in f64") {
  Trial t(DType::F64);
  t.output("MatMul", {t.input({2, 5, 9}), t.constant({9, 7})}).tolerance = 1e-14;
  t.expect("openblas_f64_product");
}

}  // namespace rw
