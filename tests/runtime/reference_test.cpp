#include "runtime/backends/reference/evaluator.h"
#include "tests/runtime/models.h"

namespace rw {
namespace {

Tensor plain(OpName op, const std::vector<Tensor>& inputs, const Attributes& attributes = {},
             size_t result = 0) {
  return reference_evaluator().evaluate(op, inputs, attributes, result + 1)[result];
}

std::string plain_error(OpName op, const std::vector<Tensor>& inputs,
                        const Attributes& attributes = {}) {
  return error_of([&] { plain(op, inputs, attributes); });
}

Tensor cast_to(const Tensor& x, DType to) {
  return plain("Cast", {x}, {{"to", static_cast<int64_t>(to)}});
}

Tensor counting(Sizes sizes, DType dtype = DType::F32) {
  Tensor tensor = Tensor::allocate(dtype, std::move(sizes));
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.set_integer(i, i);
  return tensor;
}

Attributes along(int64_t axis) { return {{"axis", axis}}; }

const auto list_of = Tensor::list;

}  // namespace

TEST_CASE("f16 conversion equals the compiler's, for every half and every tie between two") {
  const Tensor bits = counting({65536}, DType::U16);
  const Tensor halves =
      Tensor::view(DType::F16, {65536}, {bits.bytes(), bits.byte_size()}, nullptr);
  const Tensor wide = cast_to(halves, DType::F32);
  CHECK(is_close(wide, f32({65536}, halves.numbers()), 0));
  Numbers probes{1e-10, 65519.996, 65520, 1e30};
  for (int64_t i = 0; i < 0x7bff; ++i) {
    const auto tie = static_cast<float>((wide.number(i) + wide.number(i + 1)) / 2);
    probes.insert(probes.end(), {tie, -std::nextafter(tie, 0.0F), std::nextafter(tie, INFINITY)});
  }
  const Sizes sizes{std::ssize(probes)};
  CHECK(cast_to(f32(sizes, probes), DType::F16) == make(DType::F16, sizes, probes));
}

TEST_CASE("integers wrap, keep all 64 bits, and never trap") {
  CHECK(plain("Add", {make(DType::I8, {1}, {127}), make(DType::I8, {1}, {1})}).integer(0) == -128);
  CHECK(plain("Sub", {list_of({INT64_MAX}), list_of({1})}).integer(0) == INT64_MAX - 1);
  CHECK(plain("Div", {list_of({INT64_MIN, -7}), list_of({-1, 2})}) == list_of({INT64_MIN, -3}));
  CHECK(plain("Mod", {list_of({INT64_MIN, -7, 7}), list_of({-1, 3, -3})}) == list_of({0, 2, -2}));
  CHECK(plain("Pow", {list_of({3, 2, -1}), list_of({39, -1, -3})}) ==
        list_of({4052555153018976267, 0, -1}));
  CHECK(plain("Abs", {list_of({INT64_MIN})}).integer(0) == INT64_MIN);
  CHECK(cast_to(f32({3}, {NAN, 1e30, -2.9}), DType::I64) == list_of({0, INT64_MAX, -2}));
  CHECK(plain("MatMul", {list_of({-2, 3}), list_of({5, -7})}).integer(0) == -31);
  CHECK(mentions(plain_error("Div", {list_of({1}), list_of({0})}), "divided by zero"));
}

TEST_CASE("16-bit floats accumulate in more bits") {
  const Tensor ones = make(DType::F16, {5000}, Numbers(5000, 1));
  CHECK(plain("ReduceSum", {ones}).number(0) == 5000);
  CHECK(plain("MatMul", {ones, ones}).number(0) == 5000);
  const Tensor big = make(DType::F16, {1}, {60000}), negative = make(DType::F16, {1}, {-60000});
  CHECK(plain("Sum", {big, big, negative}) == big);
}

TEST_CASE("NaN passes through comparisons that pick") {
  const Tensor x = f32({3}, {1, NAN, 2});
  for (const char* op : {"Relu", "ReduceMax", "ReduceMin", "Sign"}) {
    const Tensor result = plain(op, {x});
    CHECK(std::isnan(result.number(result.count() / 2)));
  }
  CHECK(std::isnan(plain("Max", {f32({}, {5}), x}).number(1)));
  CHECK(plain("TopK", {x, list_of({3})}, {}, 1) == list_of({1, 2, 0}));
}

TEST_CASE("a dilated 3-D average counts the padding at both ends of each axis") {
  const Attributes window{{"kernel_shape", Ints{1, 3, 1}},
                          {"dilations", Ints{1, 2, 1}},
                          {"pads", Ints{0, 2, 0, 0, 2, 0}},
                          {"count_include_pad", int64_t{1}}};
  CHECK(plain("AveragePool", {f32({1, 1, 1, 4, 1}, {3, 6, 9, 12})}, window) ==
        f32({1, 1, 1, 4, 1}, {4, 6, 4, 6}));
}

TEST_CASE("Unique groups elements or slices, sorted or as they come") {
  const Tensor x = f32({2, 3}, {2, 1, 2, 3, 3, 3});
  CHECK(plain("Unique", {x}) == f32({3}, {1, 2, 3}));
  CHECK(plain("Unique", {x}, {}, 1) == list_of({1, 0, 3}));
  CHECK(plain("Unique", {x}, {}, 3) == list_of({1, 2, 3}));
  CHECK(plain("Unique", {x}, {{"sorted", int64_t{0}}}, 2) == list_of({0, 1, 0, 2, 2, 2}));
  CHECK(plain("Unique", {x}, along(-1)) == f32({2, 2}, {1, 2, 3, 3}));
  CHECK(plain("Unique", {x}, along(-1), 2) == list_of({1, 0, 1}));
  CHECK(plain("Unique", {f32({0}, {})}) == f32({0}, {}));
}

TEST_CASE("an index or a shape that does not fit is an error") {
  const Tensor x = counting({2, 3});
  CHECK(mentions(plain_error("Gather", {x, list_of({-3})}), "index -3 is out of range for size 2"));
  CHECK(mentions(plain_error("GatherND", {x, list_of({1, 3})}), "index 3"));
  CHECK(mentions(plain_error("GatherElements", {x, list_of({2}).reshaped({1, 1})}), "index 2"));
  CHECK(mentions(plain_error("GatherElements", {x, Tensor::zeros(DType::I64, {1, 4})}),
                 "do not fit"));
  CHECK(mentions(plain_error("ScatterND", {x, list_of({2}), counting({3})}), "index 2"));
  CHECK(mentions(plain_error("ScatterND", {x, list_of({1}), counting({2})}), "needs shape [3]"));
  CHECK(mentions(plain_error("Add", {x, counting({2})}), "do not broadcast"));
  CHECK(mentions(plain_error("MatMul", {x, x}), "cannot multiply [2, 3] by [2, 3]"));
  CHECK(mentions(plain_error("Concat", {x, counting({2, 2})}, along(0)), "needs shape"));
  CHECK(mentions(plain_error("Reshape", {x, list_of({4, -1})}), "cannot reshape"));
  CHECK(mentions(plain_error("Split", {x, list_of({1})}), "do not add up"));
  CHECK(mentions(plain_error("Transpose", {x}, {{"perm", Ints{1, 1}}}), "twice"));
  CHECK(mentions(plain_error("Expand", {x, list_of({INT64_MAX, 1, 1})}), "above the limit"));
  CHECK(mentions(plain_error("Pad", {x, list_of({0, INT64_MAX, 0, INT64_MAX})}), "out of range"));
}

TEST_CASE("transposes are right across tile edges, for every width") {
  for (const DType dtype : {DType::U8, DType::I16, DType::F32, DType::I64}) {
    const Tensor x = counting({67, 2, 261}, dtype);
    const Tensor y = plain("Transpose", {x});
    int64_t wrong = 0;
    for (int64_t i = 0; i < x.count(); ++i) {
      wrong += x.integer(i) != y.integer(i % 261 * 134 + i / 261 % 2 * 67 + i / 522) ? 1 : 0;
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE("slices clamp, and pads crop") {
  const Tensor x = counting({5});
  const auto slice = [&](int64_t start, int64_t end, int64_t step) {
    return plain("Slice", {x, list_of({start}), list_of({end}), {}, list_of({step})}).numbers();
  };
  CHECK(slice(INT64_MAX, INT64_MIN, -2) == Numbers{4, 2, 0});
  CHECK(slice(-2, INT64_MAX, INT64_MAX) == Numbers{3});
  CHECK(slice(3, 1, 1).empty());
  CHECK(plain("Pad", {x, list_of({-3, 1}), f32({}, {9})}).numbers() == Numbers{3, 4, 9});
  CHECK(plain("Pad", {x, list_of({2, -1})}, {{"mode", "reflect"}}).numbers() ==
        Numbers{2, 1, 0, 1, 2, 3});
}

TEST_CASE("reductions take any axes, and none") {
  const Tensor x = counting({2, 3, 2});
  CHECK(plain("ReduceSum", {x, list_of({0, -1})}) == f32({1, 3, 1}, {14, 22, 30}));
  CHECK(plain("ReduceMean", {x, list_of({1})}, {{"keepdims", int64_t{0}}}) ==
        f32({2, 2}, {2, 3, 8, 9}));
  CHECK(plain("ReduceMax", {Tensor::zeros(DType::I8, {0})}).integer(0) == -128);
  CHECK(is_close(plain("ReduceLogSumExp", {f32({2}, {1000, 1000})}), f32({1}, {1000.693147})));
}

TEST_CASE("windows follow strides, dilations, pads and groups") {
  const Tensor x = counting({1, 2, 5});
  const Attributes spread{
      {"group", int64_t{2}}, {"dilations", Ints{2}}, {"strides", Ints{2}}, {"pads", Ints{1, 1}}};
  const Tensor w = f32({2, 1, 2}, {1, 10, 1, -1});
  CHECK(plain("Conv", {x, w, f32({2}, {0, 100})}, spread) ==
        f32({1, 2, 3}, {10, 31, 3, 94, 98, 108}));
  CHECK(plain("ConvTranspose", {counting({1, 1, 3}), f32({1, 1, 2}, {1, 10})}).numbers() ==
        Numbers{0, 1, 12, 20});
  const Attributes pairs{
      {"kernel_shape", Ints{2}}, {"strides", Ints{2}}, {"ceil_mode", int64_t{1}}};
  CHECK(plain("AveragePool", {x}, pairs).numbers() == Numbers{0.5, 2.5, 4, 5.5, 7.5, 9});
  CHECK(plain("MaxPool", {x}, pairs, 1).integers() == Ints{1, 3, 4, 6, 8, 9});
}

TEST_CASE("Einsum takes diagonals, sums and products") {
  const Tensor x = counting({2, 2});
  const auto einsum = [](const char* equation, const std::vector<Tensor>& inputs) {
    return plain("Einsum", inputs, {{"equation", equation}}).numbers();
  };
  CHECK(einsum("ii", {x}) == Numbers{3});
  CHECK(einsum("ji", {x}) == Numbers{0, 2, 1, 3});
  CHECK(einsum("...j,jk,k->...", {x, x, counting({2})}) == Numbers{3, 11});
}

TEST_CASE("quantisation rounds to even and saturates") {
  const Tensor scale = f32({}, {2}), zero = make(DType::I8, {}, {1});
  const Tensor levels = plain("QuantizeLinear", {f32({4}, {1, 3, -999, 999}), scale, zero});
  CHECK(levels.integers() == Ints{1, 3, -128, 127});
  CHECK(plain("DequantizeLinear", {levels, scale, zero}).numbers() == Numbers{0, 4, -258, 252});
  const std::byte nibbles{0xf7};
  CHECK(plain("DequantizeLinear", {Tensor::view(DType::I4, {2}, {&nibbles, 1}, nullptr), scale})
            .numbers() == Numbers{14, -2});
}

TEST_CASE("Attention joins the cache and hides later keys") {
  const Tensor zeros = Tensor::zeros(DType::F32, {1, 1, 2, 1}), past = f32({1, 1, 1, 1}, {3});
  const std::vector<Tensor> inputs{zeros, zeros, f32({1, 1, 2, 1}, {5, 10}), {}, past, past};
  CHECK(
      is_close(plain("Attention", inputs, {{"is_causal", int64_t{1}}}), f32({1, 1, 2, 1}, {4, 6})));
  CHECK(plain("Attention", inputs, {}, 2).numbers() == Numbers{3, 5, 10});
}

}  // namespace rw
