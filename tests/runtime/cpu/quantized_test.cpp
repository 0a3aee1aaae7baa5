#include "tests/runtime/cpu/trial.h"
#include "tests/runtime/levels.h"
#include "tests/runtime/models.h"

namespace rw {
namespace {

/// Scales are powers of two, so that the kernel and the body round alike.
struct LevelTrial : Trial {
  using Trial::Trial;
  Value* levels(DType dtype, const Sizes& sizes) { return constant(random_levels(dtype, sizes)); }
  Value* given(DType dtype, const Sizes& sizes) { return input(random_levels(dtype, sizes)); }
  Value* step(int exponent) { return constant(f32({}, {std::ldexp(1, exponent)})); }
  Value* zero(DType dtype, double level) { return constant(make(dtype, {}, {level})); }
};

Attributes with_function(const char* name, Attributes others = {}) {
  others.set("activation", std::string(name));
  return others;
}

}  // namespace

TEST_CASE("a layer of bytes does each part of its epilogue as its body does") {
  for (const DType dtype : {DType::U8, DType::I8}) {
    for (const int64_t columns : {64, 22}) {
      LevelTrial t;
      Value *x = t.given(dtype, {2, 9, 40}), *w = t.levels(DType::I8, {40, columns});
      Value *scale = t.step(-7), *zero = t.zero(dtype, 101), *bias = t.constant({columns});
      Value* level_bias = t.constant(make(DType::I32, {columns}, Numbers(columns, -700)));
      const OpName op = "rw.QuantizedLinear";
      t.output("MatMulInteger", {x, w, zero, t.levels(DType::I8, {columns})});
      t.output(
          op,
          {x, w, scale, nullptr, bias, t.input({2, 9, columns}), t.input(f32({}, {0x1p-9})), zero},
          with_function("Gelu"));
      t.output(
          op,
          {x, w, scale, nullptr, bias, nullptr, t.input(noise({2, 9, 1}, DType::F32, 1e-3)), zero},
          with_function("Tanh", {{"gated", int64_t{1}}}));
      t.output(op,
               {x, w, scale, t.zero(DType::I8, -3), level_bias, nullptr, t.step(-5), zero,
                t.step(-2), zero},
               with_function("Relu"));
      for (const Sizes& sizes : {Sizes{2, 9, columns}, Sizes{columns}}) {
        t.output(op,
                 {x, w, scale, nullptr, level_bias, t.given(dtype, sizes), t.step(-5), zero,
                  t.step(-1), zero, t.step(-3), zero, t.step(-2), zero},
                 with_function("Clip", {{"alpha", -9.3F}, {"beta", 6.0F}}));
      }
      t.expect("int8_linear");
    }
  }
}

TEST_CASE("a convolution of bytes pads with the zero point") {
  for (const DType dtype : {DType::U8, DType::I8}) {
    for (const int64_t groups : {1, 2, 6}) {
      LevelTrial t;
      Value *x = t.given(dtype, {2, 6, 9, 7}), *w = t.levels(DType::U8, {6, 6 / groups, 3, 3});
      Value *scale = t.step(-7), *zero = t.zero(dtype, 101), *w_zero = t.zero(DType::U8, 7);
      const Attributes same{{"pads", Ints{1, 1, 1, 1}}, {"group", groups}};
      const Attributes sparse{{"strides", Ints{2, 1}},
                              {"dilations", Ints{1, 2}},
                              {"pads", Ints{0, 3, 2, 0}},
                              {"group", groups}};
      t.output("rw.QuantizedConv",
               {x, w, scale, w_zero, t.constant({6}), nullptr, t.input(f32({}, {0x1p-9})), zero},
               sparse);
      t.output("rw.QuantizedConv",
               {x, w, scale, w_zero, nullptr, x, t.step(-5), zero, t.step(0), zero, t.step(-3),
                zero, t.step(-1), zero},
               with_function("Relu", same));
      t.expect(groups == 6 ? "int8_depthwise_conv" : "int8_conv");
    }
  }
}

TEST_CASE("MaxPool takes bytes as they are") {
  for (const DType dtype : {DType::U8, DType::I8}) {
    LevelTrial t;
    t.output("MaxPool", {t.given(dtype, {2, 19, 7, 8})},
             {{"kernel_shape", Ints{3, 2}},
              {"strides", Ints{2, 2}},
              {"dilations", Ints{1, 2}},
              {"pads", Ints{1, 1, 1, 0}},
              {"ceil_mode", int64_t{1}}});
    t.expect("pool");
  }
}

TEST_CASE("weight-only layers take each layout, for few rows and for many") {
  for (const DType dtype : {DType::F32, DType::F16}) {
    for (const int64_t rows : {1, 7}) {
      LevelTrial t(dtype);
      const auto scales = [&](const Sizes& sizes) { return t.constant(noise(sizes, dtype, 0.01)); };
      Value *x = t.input({rows, 72}), *w = t.levels(DType::U8, {38, 3, 16});
      for (const int64_t level : {0, 4}) {
        const Attributes blocks{{"block_size", int64_t{32}}, {"accuracy_level", level}};
        Attributes gate = with_function("Gelu", blocks);
        gate.set("gated", int64_t{1});
        t.output("rw.WeightOnlyLinear",
                 {x, w, scales({38, 3}), nullptr, t.constant({38}), t.input({rows, 38})}, blocks);
        t.output("rw.WeightOnlyLinear", {x, w, scales({38, 3}), t.levels(DType::U8, {38, 2})},
                 gate);
        t.output("rw.WeightOnlyLinear", {x, w, scales({38, 3}), t.constant({38, 3})}, blocks);
      }
      t.expect("int4_weight_linear");
    }
  }
  LevelTrial t;
  Value *x = t.input({5, 20}), *w = t.levels(DType::I8, {20, 7});
  t.output("rw.WeightOnlyLinear", {x, w, t.step(-7)});
  t.output("rw.WeightOnlyLinear",
           {x, w, t.constant(noise({3, 7}, DType::F32, 0.01)), t.levels(DType::I8, {3, 7})},
           {{"block_size", int64_t{8}}});
  t.expect("int8_weight_linear");
}

TEST_CASE("quantizing gives the levels that the plain kernels give") {
  LevelTrial t;
  Value* x = t.input({3, 37});
  t.output("QuantizeLinear", {x, t.constant(f32({}, {0.003})), t.zero(DType::I8, -5)});
  t.output("QuantizeLinear", {t.input(f32({2}, {NAN, 1})), t.step(0), t.zero(DType::I8, 5)});
  t.output("DynamicQuantizeLinear", {x}, {}, 3);
  t.output("rw.QuantizeRows", {x}, {}, 2);
  t.expect("quantize");
}

TEST_CASE("GroupQueryAttention continues each sequence at its own length") {
  for (const int64_t queries : {1, 3}) {
    LevelTrial t;
    const double total = 5 + static_cast<double>(queries);
    t.output("com.microsoft.GroupQueryAttention",
             {t.input({2, queries, 64}), nullptr, nullptr, t.input({2, 2, 5, 8}),
              t.input({2, 2, 5, 8}), t.input(make(DType::I32, {2}, {total - 1, total - 3})),
              t.constant(make(DType::I32, {}, {total})), t.constant({9, 4}), t.constant({9, 4})},
             {{"num_heads", int64_t{4}}, {"kv_num_heads", int64_t{2}}, {"do_rotary", int64_t{1}}},
             3);
    t.expect("tiled_attention");
  }
}

TEST_CASE("a malformed quantized node is refused with its fault") {
  const auto fault_of = [](OpName op, const std::vector<Tensor>& operands,
                           const Attributes& attributes = {}) {
    return error_of([&] {
      Draft g;
      std::vector<Value*> inputs{g.graph.add_input("x", type_of(operands[0]))};
      for (const Tensor& operand : std::span(operands).subspan(1))
        inputs.push_back(operand ? g.graph.add_constant(operand) : nullptr);
      g.out(g(op, inputs, attributes));
      g.session().run({{"x", operands[0]}});
    });
  };
  const auto packed = [](int64_t depth, int64_t block) {
    return Attributes{{"K", depth}, {"N", int64_t{3}}, {"block_size", block}};
  };
  const OpName op = "com.microsoft.MatMulNBits";
  const Tensor x = noise({2, 32}), w = random_levels(DType::U8, {3, 2, 8}), scales = noise({6});
  CHECK(fault_of(op, {x, w, scales}, packed(32, 16)) == "no error");
  CHECK(mentions(fault_of(op, {x, w, noise({5})}, packed(32, 16)), "one scale for each block"));
  CHECK(mentions(fault_of(op, {x, w, scales}, packed(32, 24)), "power of two"));
  CHECK(mentions(fault_of(op, {x, w, scales}, packed(64, 16)), "size of the weights"));
  CHECK(mentions(fault_of(op, {x, w, scales}, packed(30, 16)), "not K long"));
  CHECK(mentions(fault_of(op, {x, w, scales, random_levels(DType::U8, {2})}, packed(32, 16)),
                 "zero point"));
  CHECK(mentions(fault_of("rw.WeightOnlyLinear", {x, w, noise({3})}, {{"block_size", int64_t{16}}}),
                 "one scale for each block"));
  CHECK(mentions(fault_of("rw.QuantizedLinear", {random_levels(DType::U8, {2, 4}),
                                                 random_levels(DType::I8, {4, 3}),
                                                 noise({2}),
                                                 {},
                                                 {},
                                                 {},
                                                 noise({})}),
                 "one for each column"));
  const Tensor bytes = random_levels(DType::I8, {4, 3});
  CHECK(mentions(fault_of("DequantizeLinear", {bytes, noise({4})}), "need the shape [3]"));
  CHECK(
      mentions(fault_of("DequantizeLinear", {bytes, noise({3})}, {{"axis", int64_t{5}}}), "axis"));
}

}  // namespace rw
