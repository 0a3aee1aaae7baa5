#include "engine/base/error.h"
#include "tests/runtime/cpu/trial.h"

namespace rw {

TEST_CASE("norms, alone and after a sum") {
  for (const DType dtype : kFloatTypes) {
    Trial t(dtype);
    Value* x = t.input({2, 5, 37});
    t.output("LayerNormalization", {x, t.constant({5, 37}), t.constant({5, 37})}, {{"axis", 1}});
    t.output("RMSNormalization", {x, t.constant({37})}, {{"epsilon", 0.5F}});
    t.output("rw.AddLayerNorm",
             {t.input({5, 37}), x, t.constant({37}), t.constant({37}), t.constant({37})}, {}, 2);
    Value* inner = t.node("rw.AddRmsNorm", {x, t.input({2, 1, 37}), t.constant({37})});
    inner = t.node("rw.AddLayerNorm", {x, inner, t.constant({37}), nullptr, t.constant({37})});
    t.output("rw.AddRmsNorm", {inner, x, t.constant({37})}, {}, 2);
    t.expect("add_norm, norm");
  }
}

TEST_CASE("a term or a scale that is not a whole row leaves a norm to other kernels") {
  Trial t;
  t.output("rw.AddLayerNorm", {t.input({5, 5}), t.input({5, 1}), t.constant({5})});
  t.output("rw.AddRmsNorm", {t.input({5, 5}), t.input({5, 5}), t.constant({5, 1})});
  CHECK(!t.compare().contains("add_norm"));
}

TEST_CASE("embeddings, with indices of both types and signs") {
  const std::vector<int64_t> ids = {0, 6, -1, -7, 3, 3};
  for (const DType dtype : kFloatTypes) {
    Trial t(dtype);
    Value* wide = t.input(Tensor::from_integers(DType::I64, {2, 3}, ids));
    Value* narrow = t.input(Tensor::from_integers(DType::I32, {3}, {ids.data(), 3}));
    t.output("rw.EmbedLayerNorm",
             {t.constant({21}), t.constant({21}), t.input({3, 21}), t.constant({7, 21}), wide,
              t.constant({9, 21}), narrow},
             {}, 2);
    t.output("Gather", {t.input({2, 7, 5}), narrow}, {{"axis", -2}});
    t.expect("embed_norm, gather_rows");
  }
}

TEST_CASE("an index out of range is an error") {
  for (const int64_t index : {7, -8}) {
    Trial embed;
    embed.output("rw.EmbedLayerNorm", {embed.constant({4}), nullptr, nullptr,
                                       embed.constant({7, 4}), embed.input(Tensor::list({index}))});
    CHECK_THROWS_AS(embed.compare(), Error);
    Trial gather;
    gather.output("Gather", {gather.constant({7, 4}), gather.input(Tensor::list({index}))});
    CHECK_THROWS_AS(gather.compare(), Error);
  }
}

TEST_CASE("each activation, alone and after arithmetic") {
  for (const char* name : {"Relu", "LeakyRelu", "Tanh", "Sigmoid", "Sqrt", "Abs", "Clip", "Gelu",
                           "GeluTanh", "Swish", "HardSwish", "HardSigmoid", "Mish"}) {
    INFO(doctest::String(name));
    Trial t;
    for (const char* op : {"Add", "Sub", "Mul", "Div"}) {
      t.output(op, {t.input({3, 1, 21}), t.input({4, 1})}, activated(name));
    }
    t.expect("arithmetic");
  }
  Trial t;
  Value* x = t.input({3, 21});
  for (const char* op : {"Relu", "LeakyRelu", "Tanh", "Sigmoid", "Sqrt", "Abs", "Clip", "Gelu",
                         "rw.Swish", "HardSwish", "HardSigmoid", "Mish"}) {
    t.output(op, {x});
  }
  t.output("Gelu", {x}, {{"approximate", "tanh"}});
  t.output("Clip", {x, nullptr, t.constant(Sizes{})});
  t.expect("activation");
}

TEST_CASE("Softmax, ReduceMean and Transpose") {
  for (const DType dtype : kFloatTypes) {
    Trial t(dtype);
    Value* x = t.input({2, 19, 1, 35});
    t.output("Softmax", {x});
    t.output("ReduceMean", {x, t.constant(Tensor::list({-1}))}, {{"keepdims", 0}});
    t.output("Transpose", {x}).output("Transpose", {x}, {{"perm", Ints{1, 2, 0, 3}}});
    t.expect("mean, softmax, transpose");
  }
}

}  // namespace rw
