#include "kernels/cpu/simd.h"
#include "tests/runtime/models.h"

namespace rw {
namespace {

/// Runs `my.Op(x, y)` on both devices, checks that they agree, and gives the CPU's kernels.
std::string run_body(const std::string& body, const Tensor& x, const Tensor& y,
                     bool y_is_constant = false, size_t results = 1) {
  INFO(body << " on " << to_string(type_of(x)) << " and " << to_string(type_of(y)));
  Draft g("op my.Op(x, y) " + body);
  const auto input = [&](const char* name, const Tensor& tensor) {
    return g.graph.add_input(name, type_of(tensor));
  };
  const Node* node =
      g.node("my.Op", {input("x", x), y_is_constant ? g.graph.add_constant(y) : input("y", y)}, {},
             results);
  for (Value* result : node->outputs()) g.out(result);
  NamedTensors inputs{{"x", x}};
  if (!y_is_constant) inputs.push_back({"y", y});
  Session session = g.session();
  CHECK(all_close(session.run(inputs),
                  g.session({.device = Device::Reference, .threads = 1}).run(inputs),
                  std::max(3e-5, 4 * dtype_epsilon(x.dtype()))));
  return kernels_used(session, inputs);
}

}  // namespace

TEST_CASE("each elementwise op of a tile program matches its plain kernel, on special values too") {
  Numbers numbers{0,  -0.0, 0.5,  -1.5, 2.5,   1e-4,     -30,       88.5,
                  89, -90,  -200, 1e5,  -3e30, INFINITY, -INFINITY, NAN};
  for (const double number : noise({37}, DType::F32, 3).numbers()) numbers.push_back(number);
  const Tensor x = f32({53}, numbers), y = noise({53});
  for (const cpu::Simd* table : cpu::supported_simd()) {
    cpu::use_simd(*table);
    for (const char* formula : {"Abs(x)",
                                "Ceil(x)",
                                "Floor(x)",
                                "Round(x)",
                                "Neg(x)",
                                "Sqrt(x)",
                                "Reciprocal(x)",
                                "Exp(x)",
                                "Log(x)",
                                "Erf(x)",
                                "Sin(x)",
                                "Cos(x)",
                                "Tanh(x)",
                                "Sigmoid(x)",
                                "Softplus(x)",
                                "Softsign(x)",
                                "Sign(x)",
                                "Relu(x)",
                                "LeakyRelu(x, alpha = 0.3)",
                                "Elu(x)",
                                "Selu(x)",
                                "HardSigmoid(x)",
                                "HardSwish(x)",
                                "Gelu(y)",
                                "Gelu(y, approximate = \"tanh\")",
                                "Mish(y)",
                                "PRelu(x, y)",
                                "Clip(x, -1, 2)",
                                "Max(x, y, 1)",
                                "Min(y, x)",
                                "Mean(x, y, y)",
                                "Div(Sub(x, y), y)",
                                "Pow(x, 3)",
                                "Pow(y, -2)",
                                "Pow(x, y)",
                                "Where(Greater(x, y), x, 1)",
                                "Where(Or(IsNaN(x), LessOrEqual(y, x)), 0, x)",
                                "Where(Xor(Less(x, 0), Not(GreaterOrEqual(y, 0))), x, y)",
                                "Equal(x, 0.5)",
                                "Cast(Cast(x, to = f16), to = f32)",
                                "Cast(Cast(x, to = bf16), to = f32)",
                                "Cast(x, to = bool)"}) {
      CHECK(run_body(std::string("= ") + formula, x, y) == "tiles");
    }
  }
  cpu::use_simd(*cpu::supported_simd()[0]);
}

TEST_CASE("tiles broadcast their inputs, at sizes around a tile's") {
  const std::pair<Sizes, Sizes> shapes[] = {{{}, {}},
                                            {{70'001}, {1}},
                                            {{5, 1031}, {1031}},
                                            {{3, 7, 333}, {7, 1}},
                                            {{4, 1, 3}, {700, 1}},
                                            {{2, 5, 9, 9}, {5, 1, 1}},
                                            {{1, 6}, {9000, 6}},
                                            {{33, 1}, {1, 2049}}};
  for (const DType dtype : {DType::F32, DType::F16, DType::BF16}) {
    for (const auto& [x, y] : shapes) {
      CHECK(run_body("= Mul(Tanh(Add(x, y)), Sigmoid(y))", noise(x, dtype), noise(y, dtype)) ==
            "tiles");
    }
  }
}

TEST_CASE("tiles reduce along the last axis") {
  for (const Sizes& sizes :
       {Sizes{7, 7}, Sizes{3, 200, 37}, Sizes{4, 2500}, Sizes{5, 1}, Sizes{9}}) {
    const Tensor x = noise(sizes), y = noise({sizes.back()});
    for (const char* body :
         {"= Mul(Div(x, Sqrt(Add(ReduceMean(Pow(x, 2), [-1]), 0.001))), y)", "= Softmax(Add(x, y))",
          "= LogSoftmax(Mul(x, ReduceSum(y, [0])))", "= Relu(LayerNormalization(x, y, y))",
          "= Neg(RMSNormalization(x, y))", "= Sub(ReduceMax(x, [-1]), ReduceMin(Add(x, y), [-1]))",
          "= Log(ReduceL2(Sub(x, y), [-1], keepdims = 0))"}) {
      CHECK(run_body(body, x, y) == "tiles");
    }
    CHECK(run_body("{ let s = Add(x, y)  output Abs(s), ReduceL1(s, [-1]), s }", x, y, false, 3) ==
          "tiles");
  }
}

TEST_CASE("tiles follow a MatMul, band by band") {
  for (const bool constant : {true, false}) {
    for (const Sizes& x : {Sizes{5}, Sizes{2, 3, 5}, Sizes{401, 5}}) {
      CHECK(run_body("= Softmax(Softsign(MatMul(x, y)))", noise(x), noise({5, 701}), constant) ==
            "tiles_after_matmul");
    }
  }
  CHECK(run_body("= Add(Tanh(MatMul(x, Transpose(y))), x)", noise({9, 8}), noise({8, 8}), true) ==
        "tiles_after_matmul");
}

TEST_CASE("a body that is no tile program runs op by op") {
  const Tensor square = noise({6, 6});
  for (const char* body :
       {"= Add(x, ReduceSum(y, [0]))", "= Add(x, ReduceSum(y, [-1], keepdims = 0))",
        "= Neg(Softmax(x, axis = 0))", "= MatMul(Relu(x), y)", "= Add(x, Transpose(y))"}) {
    CHECK(mentions(run_body(body, square, square), " "));
  }
  // One result is smaller than the pass would be.
  CHECK(mentions(run_body("{ output Add(x, y), Neg(y) }", square, noise({6}), false, 2), " "));
  CHECK(run_body("= Neg(Add(x, y))", noise({4}, DType::F64), noise({4}, DType::F64)) ==
        "plain plain");
}

}  // namespace rw
