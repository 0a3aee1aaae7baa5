#include "tests/engine/rewrite/rewritten.h"

namespace rw::testing {
namespace {

std::string cleaned(const std::string& lines) {
  Model model = graph_of(lines);
  rewrite_with(model, "");
  return ops_of(model.graph);
}

const Value& weights_of(const Model& model, size_t output) {
  return *model.graph.outputs()[output].value->producer()->input(1);
}

TEST_CASE("constants fold, unless that would blow the model up or change its meaning") {
  CHECK(cleaned("input x: f32[2] const c: f32[2] output Add(x, Exp(Neg(c)))") == "Add");
  CHECK(cleaned("input x: f32[1] const c: f32[1] output Add(x, Expand(c, [100000]))") ==
        "Expand Add");
  CHECK(cleaned("input x: f16[1] const c: f32[1] = 1e9 output Add(x, Cast(c, to = f16))") ==
        "Cast Add");
  CHECK(cleaned("input x: f32[2] const q: i8[2] output Add(x, DequantizeLinear(q, 0.5))") ==
        "DequantizeLinear Add");
  CHECK(cleaned("input x: f32[2] input d: f32[2] = [1, 2] output Add(x, Neg(d))") == "Neg Add");
  CHECK(cleaned("input x: f32[n, 99] const w: f32[99, 99] output MatMul(x, Transpose(w)), "
                "MatMul(x, w)") == "Transpose MatMul MatMul");
}

TEST_CASE("repeated nodes merge, but random ones never do") {
  CHECK(cleaned("input x: f32[n] output Sub(Add(x, 1), Add(1, x))") == "Add Sub");
  CHECK(cleaned("input x: f32[n, 2] output Sub(Softmax(x), Softmax(x, axis = 1))") ==
        "Softmax Sub");
  CHECK(cleaned("input x: f32[n, 2] output Sub(Softmax(x), Softmax(x, axis = 0))") ==
        "Softmax Softmax Sub");
  CHECK(cleaned("input x: f32[n] output Sub(Mul(x, 0.0), Mul(x, -0.0))") == "Mul Mul Sub");
  CHECK(cleaned("input x: f32[n] output Sub(RandomNormalLike(x), RandomNormalLike(x))") ==
        "RandomNormalLike RandomNormalLike Sub");
}

TEST_CASE("a Shape reader does not hold on to an inner value") {
  Model model = graph_of("input x: f32[n, 2] let t = Neg(x) output Expand(Abs(t), Shape(t))");
  rewrite_with(model, "rule r { match Abs(Neg(x)) rewrite Abs(x) }");
  CHECK(ops_of(model.graph) == "Abs Shape Expand");
}

TEST_CASE("a shape value that becomes an output by merging is rebuilt at once") {
  CHECK(cleaned(R"(input x: f32[n, 8] let size = Gather(Shape(x), [0])
    let inner = Sub(size, [8]) let duplicate = Sub(size, [8]) output Neg(inner), duplicate)") ==
        "Shape Add Mul Add");
}

TEST_CASE("a fold settles unknown dims all the way down") {
  Model model = graph_of(R"(input x: f32[n, 6] const size: f32[1] = 4
    let t = Reshape(x, Concat([0], Cast(Sqrt(size), to = i64), [3], axis = 0))
    output Reshape(Neg(t), Concat(Mul(Shape(t, end = 1), Shape(t, start = 1, end = 2)), [3], axis = 0)))");
  rewrite_with(model, "");
  CHECK(to_string(model.graph.outputs()[0].value->type) == "f32[2 * n, 3]");
}

TEST_CASE("large derived weights are recipes, and layers that shared them still do") {
  Model model = graph_of(R"(input x: f32[n, 300] input y: f32[n, 300] const w: f32[300, 300]
    output Mul(MatMul(x, w), 2), Mul(MatMul(y, w), 2), Mul(MatMul(Neg(y), w), 3))");
  const Tensor before = model.graph.constants()[0]->tensor;
  rewrite_with(
      model,
      "rule r { match Mul(MatMul(x, const w), const k) rewrite MatMul(x, Neg(Mul(w, Neg(k)))) }");
  CHECK(&weights_of(model, 0) == &weights_of(model, 1));
  CHECK(weights_of(model, 0).tensor.is_deferred());
  CHECK(weights_of(model, 0).tensor.number(7) == 2 * before.number(7));
  CHECK(weights_of(model, 2).tensor.number(7) == doctest::Approx(3 * before.number(7)));
}

TEST_CASE("a recipe does not double with each step") {
  std::string lines = "input x: f32[n, 300] const w0: f32[300, 300] = 1";
  for (int i = 0; i < 60; ++i) {
    const std::string last = "w" + std::to_string(i);
    lines += " let w" + std::to_string(i + 1) + " = Add(" + last;
    lines += ", " + last + ")";
  }
  Model model = graph_of(lines + " output MatMul(x, w60)");
  rewrite_with(model, "");
  CHECK(weights_of(model, 0).tensor.number(0) == 0x1p60);
}

TEST_CASE("a constant is computed though a step on the way is larger than its operands") {
  const std::string weights = R"(input x: f32[n, 300] const w: f32[300, 300] = 1
    const a: f32[300, 2] = 2 const b: f32[2, 300] = 3 )";
  Model model = graph_of(weights + "output Add(MatMul(x, w), MatMul(MatMul(x, a), b))");
  SUBCASE("for a rule") {}
  SUBCASE("in the model") { model = graph_of(weights + "output MatMul(x, Add(w, MatMul(a, b)))"); }
  rewrite_with(model, R"(rule r { match Add(MatMul(x, const w), MatMul(MatMul(x, const a), const b))
                                  rewrite MatMul(x, Add(w, Mul(MatMul(a, b), 1))) })");
  CHECK(ops_of(model.graph) == "MatMul");
  CHECK(weights_of(model, 0).tensor.number(7) == 13);

  model = graph_of(weights + "output MatMul(x, Neg(MatMul(a, b)))");
  rewrite_with(model, "");
  CHECK(ops_of(model.graph) == "MatMul Neg MatMul");
}

}  // namespace
}  // namespace rw::testing
