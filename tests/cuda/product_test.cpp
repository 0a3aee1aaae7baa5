#include "tests/cuda/device_trial.h"

namespace rw {

void add_odd_products(DeviceTrial& t) {
  for (const auto& [depth, columns] : {std::pair<int64_t, int64_t>{17, 24}, {16, 21}, {19, 18}}) {
    Value *x = t.given({16, depth}), *bias = t.fixed({columns});
    t.result("rw.Linear", {x, t.fixed({depth, columns}), bias, t.given({16, columns})},
             activated("Relu"));
    t.result("rw.Linear", {t.given({1, depth}), t.fixed({columns, depth})}, {{"transposed", 1}});
    t.result("rw.Linear", {x, t.given({columns, depth}), bias}, {{"transposed", 1}});
    t.result("rw.GatedLinear", {x, t.fixed({depth, 2 * columns})}, {{"alpha", 1.0F}});
    t.result("MatMul", {t.given({2, 1, 16, depth}), t.given({2, depth, columns})});
  }
  Value* image = t.given({2, 16, 7, 7});
  t.result("Conv", {image, t.fixed({16, 16, 1, 1}), t.fixed({16})});
  t.result("Conv", {image, t.fixed({64, 4, 3, 3})}, {{"group", 4}});
  t.result("Conv", {t.given({2, 3, 6, 6}), t.fixed({16, 3, 3, 3})});
}

TEST_CASE("products are padded for tensor cores") {
  for (const DType dtype : {DType::F16, DType::BF16}) {
    DeviceTrial t(dtype);
    add_odd_products(t);
    t.expect("cublaslt_gated_linear cublaslt_linear cublaslt_matmul cuda_conv");
  }
}

TEST_CASE("Linear adds its bias and residual, and then activates") {
  for (const DType dtype : kDeviceFloats) {
    DeviceTrial t(dtype);
    Value *x = t.given({2, 3, 13}), *w = t.fixed({13, 7}), *bias = t.fixed({7});
    Value* residual = t.given({2, 3, 7});
    t.result("rw.Linear", {x, w});
    t.result("rw.Linear", {x, t.given({7, 13}), bias}, {{"transposed", int64_t{1}}});
    t.result("rw.Linear", {t.given(Sizes{13}), w, bias});
    t.result("rw.Linear", {x, w, bias, t.given({3, 1})}, activated("Relu"));
    for (const char* name : {"Relu", "GeluTanh", "Gelu", "Clip"}) {
      t.result("rw.Linear", {x, w, bias, residual}, activated(name));
      t.result("rw.Linear", {x, w}, activated(name));
    }
    t.result("Gemm", {t.given({4, 13}), t.fixed({7, 13}), t.given({4, 7})},
             {{"transB", int64_t{1}}, {"alpha", 0.5F}});
    t.expect("cublaslt_linear");
  }
}

TEST_CASE("a gated Linear activates the first half of its columns") {
  for (const DType dtype : kDeviceFloats) {
    DeviceTrial t(dtype);
    t.result("rw.GatedLinear", {t.given({2, 3, 8}), t.fixed({8, 14}), t.fixed({14})},
             {{"alpha", 1.0F}});
    t.result("rw.GatedLinear", {t.given({1, 8}), t.fixed({8, 32})},
             {{"activation", std::string("Gelu")}});
    t.expect("cublaslt_gated_linear");
  }
}

TEST_CASE("MatMul broadcasts its batches") {
  for (const DType dtype : kDeviceFloats) {
    DeviceTrial t(dtype);
    t.result("MatMul", {t.given({2, 3, 4, 5}), t.given({2, 3, 5, 7})});
    t.result("MatMul", {t.given({2, 1, 3, 3, 5}), t.given({4, 1, 5, 3})});
    t.result("MatMul", {t.given({3, 5}), t.given({2, 5, 1})});
    t.result("MatMul", {t.given({2, 3, 5}), t.fixed({5, 2})});
    t.expect("cublaslt_matmul");
  }
}

TEST_CASE("2:4 weights go through cuSPARSELt, or else run dense with a notice") {
#ifdef RWENGINE_CUSPARSELT
  constexpr bool kHasLibrary = true;
#else
  constexpr bool kHasLibrary = false;
#endif
  for (const DType dtype : kDeviceFloats) {
    for (const int64_t columns : {16, 5}) {
      DeviceTrial t(dtype);
      const Numbers pairs{4, 8, 12, 9, 13, 14, 5};
      Numbers positions(8 * columns);
      for (size_t i = 0; i < positions.size(); ++i) positions[i] = pairs[i % pairs.size()];
      Value *values = t.fixed({16, columns}),
            *places = t.fixed(make(DType::U8, {8, columns}, positions));
      t.result("rw.SparseLinear", {t.given({8, 32}), values, places});
      t.result("rw.SparseLinear",
               {t.given({3, 32}), values, places, t.fixed({columns}), t.given({3, columns})},
               activated("Relu"));
      const bool is_sparse = kHasLibrary && dtype != DType::F32 && columns == 16;
      t.expect(is_sparse ? "cusparselt_linear" : "cublaslt_linear");
      const std::string notices = join(CompiledModel(t.model.clone(), on_cuda()).notices(), "\n");
      CHECK(notices.starts_with("2:4 weights run as dense ones") == !is_sparse);
    }
  }
}

TEST_CASE("convolutions take strides, dilations, pads, groups and an epilogue") {
  for (const DType dtype : kDeviceFloats) {
    DeviceTrial t(dtype);
    Value* x = t.given({2, 4, 7, 6});
    t.result("Conv", {x, t.fixed({3, 4, 1, 1})});
    t.result("Conv", {x, t.fixed({6, 2, 3, 2}), t.fixed({6})},
             activated("Clip", {{"group", int64_t{2}},
                                {"strides", Ints{2, 1}},
                                {"dilations", Ints{1, 2}},
                                {"pads", Ints{1, 0, 2, 1}}}));
    t.result("Conv", {x, t.fixed({8, 1, 3, 3})},
             {{"group", int64_t{4}}, {"pads", Ints{1, 1, 1, 1}}});
    t.result("Conv", {x, t.fixed({2, 4, 2, 2})}, {{"auto_pad", std::string("SAME_LOWER")}});
    t.result("Conv", {t.given({1, 3, 11}), t.fixed({2, 3, 3}), t.fixed({2})},
             {{"pads", Ints{2, 1}}});
    t.result("rw.ConvAdd", {x, t.fixed({2, 4, 3, 3}), nullptr, t.given({2, 2, 5, 4})},
             activated("Relu"));
    t.expect("cuda_conv");
  }
}

}  // namespace rw
