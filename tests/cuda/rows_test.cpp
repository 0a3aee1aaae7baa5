#include "tests/cuda/device_trial.h"

namespace rw {

TEST_CASE("norms take rows of one warp and of many, aligned or not") {
  for (const DType dtype : kDeviceFloats) {
    for (const int64_t width : {7, 768, 2051}) {
      DeviceTrial t(dtype);
      Value *x = t.given({2, 3, width}), *gamma = t.fixed({width}), *beta = t.fixed({width});
      t.result("LayerNormalization", {x, gamma, beta});
      t.result("RMSNormalization", {x, gamma}, {{"epsilon", 0.1F}});
      t.result("rw.AddLayerNorm", {x, t.given({3, width}), gamma, beta, t.fixed({width})}, {}, 2);
      t.result("rw.AddRmsNorm", {t.given({2, 1, 1}), x, gamma}, {}, 2);
      t.result("rw.EmbedLayerNorm",
               {gamma, beta, t.given({3, width}), t.fixed({5, width}), t.indices({2, 3}, 5),
                t.fixed({2, width}), t.indices({2, 1}, 2, DType::I32)},
               {}, 2);
      t.expect("cuda_add_norm cuda_embed_norm cuda_norm");
    }
  }
}

TEST_CASE("reductions, softmax and running sums work along any axes that are neighbours") {
  for (const DType dtype : kDeviceFloats) {
    DeviceTrial t(dtype);
    Value* x = t.given({2, 3, 300});
    for (const char* op : {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"}) {
      t.result(op, {x, t.list({-1})});
      t.result(op, {t.given({3, 4, 5}), t.list({0, 1})}, {{"keepdims", int64_t{0}}});
    }
    t.result("ReduceMax", {x});
    t.result("GlobalAveragePool", {x});
    t.result("Softmax", {x});
    t.result("Softmax", {t.given({2, 5, 3})}, {{"axis", int64_t{1}}});
    t.result("CumSum", {x, t.scalar(1)});
    t.result("CumSum", {t.indices({3, 9}, 100), t.scalar(-1)});
    t.result("ReduceSum", {t.indices({3, 9}, 100, DType::I32), t.list({0})});
    t.expect("cuda_reduce cuda_softmax");
  }
}

TEST_CASE("arithmetic broadcasts, and activates") {
  for (const DType dtype : kDeviceFloats) {
    DeviceTrial t(dtype);
    Value *x = t.given({2, 3, 9}), *y = t.given({3, 1});
    for (const char* op : {"Add", "Sub", "Mul", "Div", "Max", "Min", "Less", "GreaterOrEqual"}) {
      t.result(op, {x, y});
      t.result(op, {t.given(Sizes{1029}), t.given(Sizes{1029})});
    }
    for (const char* name : {"Relu", "LeakyRelu", "Tanh", "Sigmoid", "Sqrt", "Abs", "Clip", "Gelu",
                             "GeluTanh", "Swish", "HardSwish", "HardSigmoid", "Mish"}) {
      t.result("Add", {x, y}, activated(name));
    }
    t.result("Where", {t.given(t.random({2, 1, 9}, DType::Bool)), x, t.given(Sizes{})});
    t.expect("cuda_elementwise");
  }
}

TEST_CASE("activations keep special values") {
  DeviceTrial t;
  Value* x = t.given(f32({9}, {0, -0.0, 1e-4, -3, 30, -95, 95, 1e20, NAN}));
  for (const char* op : {"Abs", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Mish", "Relu",
                         "Sigmoid", "Sqrt", "Tanh", "rw.Swish"}) {
    t.result(op, {x});
  }
  t.result("Gelu", {x}, {{"approximate", std::string("tanh")}});
  t.expect("cuda_elementwise");
}

TEST_CASE("integers stay exact, and casts reach every type") {
  DeviceTrial t;
  t.tolerance = 0;
  const int64_t large = (int64_t{1} << 60) + 1;
  Value *a = t.given(Tensor::list({large, -3, 0, 7})),
        *b = t.given(Tensor::list({large - 1, -3, 1, 2}));
  for (const char* op : {"Sub", "Max", "Equal", "Greater", "LessOrEqual"}) t.result(op, {a, b});
  Value *p = t.given(t.random({2, 5}, DType::Bool)), *q = t.given(t.random({5}, DType::Bool));
  for (const char* op : {"And", "Or", "Xor"}) t.result(op, {p, q});
  t.result("Not", {p});
  for (Value* from : {p, t.indices({9}, 300), t.given(f32({5}, {0, 0.4, -2.7, 1000.3, 1}))}) {
    for (const DType to :
         {DType::F32, DType::F16, DType::BF16, DType::Bool, DType::I32, DType::I64})
      t.result("Cast", {from}, {{"to", static_cast<int64_t>(to)}});
  }
  t.expect("cuda_elementwise");
}

TEST_CASE("copies and gathers move elements of each size") {
  for (const DType dtype : {DType::F32, DType::F16, DType::Bool, DType::I64}) {
    for (const int64_t width : {5, 16}) {
      DeviceTrial t;
      t.tolerance = 0;
      const auto any = [&](const Sizes& sizes) {
        return dtype == DType::I64 ? t.indices(sizes, 1000) : t.given(t.random(sizes, dtype));
      };
      Value* x = any({3, 4, width});
      t.result("Transpose", {x}, {{"perm", Ints{1, 0, 2}}});
      t.result("Transpose", {x});
      t.result("Slice", {x, t.list({1, -4}), t.list({9, 99}), t.list({0, 2})});
      t.result("Slice", {x, t.list({-1}), t.list({INT64_MIN}), t.list({-1}), t.list({-2})});
      t.result("Concat", {x, any({3, 4, 0}), any({3, 4, 2})}, {{"axis", int64_t{-1}}});
      t.result("Split", {x, t.list({1, 3})}, {{"axis", int64_t{1}}}, 2);
      t.result("Split", {x}, {{"axis", int64_t{2}}, {"num_outputs", int64_t{3}}}, 3);
      t.result("Expand", {any({3, 1, width}), t.list({2, 1, 4, 1})});
      t.result("Gather", {x, t.indices({2, 3}, 4, DType::I32)}, {{"axis", int64_t{1}}});
      t.result("Gather", {x, t.fixed(Tensor::scalar(DType::I64, -1))}, {{"axis", int64_t{2}}});
      t.result("GatherElements", {x, t.indices({2, 6, width}, 4)}, {{"axis", int64_t{1}}});
      t.result("GatherND", {x, t.indices({5, 2}, 3)});
      t.expect("cuda_copy cuda_gather");
    }
  }
}

TEST_CASE("an index out of range is an error, also in a replay, and the session lives on") {
  DeviceTrial t;
  t.result("Gather", {t.fixed({5, 8}), t.indices({2}, 5)});
  t.result("rw.EmbedLayerNorm",
           {t.fixed({8}), nullptr, nullptr, t.fixed({3, 8}), t.indices({2}, 3)});
  Session device = t.session(on_cuda());
  const NamedTensors wanted = device.run(t.inputs);
  for (const size_t input : {0, 1}) {
    NamedTensors bad = t.inputs;
    bad[input].tensor = Tensor::list({0, -6});
    CHECK(mentions(error_of([&] { device.run(bad); }), "index -6 is out of range"));
    CHECK(all_close(device.run(t.inputs), wanted));
  }
}

}  // namespace rw
