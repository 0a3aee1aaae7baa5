#include "tests/engine/ops/sketch.h"

namespace rw {
namespace {

Value* cast_to(Sketch& g, Value* x, DType dtype) {
  return g("Cast", {x}, {{"to", static_cast<int64_t>(dtype)}});
}

TEST_CASE("sizes are tracked through data movement") {
  Sketch g;
  Value* x = g.input({named("b"), named("s"), 8, 3});
  Value* shape = g("Shape", {x});
  CHECK(elements_text(g("Shape", {x}, {{"start", 1}, {"end", -1}})) == "[s, 8]");
  CHECK(elements_text(g("Size", {x})) == "[24 * b * s]");
  CHECK(elements_text(g("Gather", {shape, g.list({-1, 0})})) == "[3, b]");
  CHECK(elements_text(g("Slice", {shape, g.list({-2}), g.list({INT64_MIN}), nullptr,
                                  g.list({-1})})) == "[8, s, b]");
  CHECK(elements_text(g("Transpose", {g("Reshape", {shape, g.list({2, 2})})})) == "[b, 8, s, 3]");
  CHECK(elements_text(g.node("Split", {shape, g.list({1, 3})}, {}, 2)->output(1)) == "[s, 8, 3]");
  CHECK(elements_text(g("Expand", {g.size(x, 0), g.list({2})})) == "[b, b]");
  CHECK(elements_text(g("ReduceProd", {shape})) == "[24 * b * s]");
  CHECK(elements_text(g.concat({g.size(x, 1), g.input({1}, DType::I64)})) == "[s, ?]");
}

TEST_CASE("the exporters' spelling of expand(-1) is seen through") {
  Sketch g;
  Value* x = g.input({1, named("s")});
  Value* wanted = g.concat({g.size(g.input({named("b")}), 0), g.list({-1})});
  Value* ones = g("ConstantOfShape", {g("Shape", {wanted})}, {{"value", Tensor::list({1})}});
  Value* open = g("Equal", {wanted, g("Mul", {ones, g.scalar(-1)})});
  CHECK(elements_text(open) == "[0, 1]");
  CHECK(type_text(g("Expand", {x, g("Where", {open, ones, wanted})})) == "f32[b, s]");
}

TEST_CASE("integer division rounds towards zero") {
  Sketch g;
  Value *a = g.list({7, -7, 7, -7}), *b = g.list({2, 2, -2, -2});
  CHECK(elements_text(g("Div", {a, b})) == "[3, -3, -3, 3]");
  CHECK(elements_text(g("Mod", {a, b})) == "[1, 1, -1, -1]");
  CHECK(elements_text(g("Mod", {a, b}, {{"fmod", 1}})) == "[1, -1, 1, -1]");
  CHECK(elements_text(g("Div", {g.list({1, INT64_MIN}), g.list({0, -1})})) == "[?, ?]");
  Value* shifted = g("Sub", {g.size(g.input({named("n")}), 0), g.scalar(6)});
  const Dim quotient = g("Div", {shifted, g.scalar(4)})->elements->front();
  for (int64_t n = 1; n < 12; ++n) {
    CHECK(quotient.evaluate([&](const std::string&) { return std::optional(n); }) == (n - 6) / 4);
  }
}

TEST_CASE("what a narrow type or a float may change is forgotten") {
  Sketch g;
  Value* n = g.size(g.input({named("n")}), 0);
  CHECK(elements_text(cast_to(g, n, DType::I32)) == "[n]");
  CHECK(elements_text(cast_to(g, g("Mul", {n, g.scalar(0x1p32)}), DType::I32)) == "[?]");
  CHECK(elements_text(cast_to(g, n, DType::U8)) == "[?]");
  CHECK(elements_text(cast_to(g, g.list({100, 300}), DType::I8)) == "[100, ?]");
  CHECK(elements_text(cast_to(g, g.concat({n, g.list({0, -2})}), DType::Bool)) == "[1, 0, 1]");
  CHECK(elements_text(cast_to(g, cast_to(g, n, DType::F16), DType::I64)) == "untracked");
  CHECK(elements_text(g("Add", {g.scalar(200, DType::U8), g.scalar(100, DType::U8)})) == "[?]");
}

TEST_CASE("only what is proved decides a comparison") {
  Sketch g;
  Value* n = g.size(g.input({named("n")}), 0);
  CHECK(elements_text(g("Greater", {n, g.list({0, 1})})) == "[1, ?]");
  CHECK(elements_text(g("Less", {g("Add", {n, n}), n})) == "[0]");
  CHECK(elements_text(g("Where", {g("Equal", {n, g.scalar(1)}), n, g.scalar(2)})) == "[?]");
}

TEST_CASE("Range has a symbolic length") {
  Sketch g;
  const auto scalar_size = [&](const char* name) {
    return g("Squeeze", {g.size(g.input({named(name)}), 0)});
  };
  Value *past = scalar_size("past"), *seq = scalar_size("seq");
  CHECK(type_text(g("Range", {past, g("Add", {past, seq}), g.scalar(1)})) == "i64[seq]");
  CHECK(type_text(g("Range", {seq, g.scalar(0), g.scalar(-1)})) == "i64[seq]");
  CHECK(elements_text(g("Range", {g.scalar(1), g.scalar(8), g.scalar(3)})) == "[1, 4, 7]");
  Value *zero = g.scalar(0, DType::F32), *one = g.scalar(1, DType::F32);
  CHECK(type_text(g("Range", {zero, cast_to(g, seq, DType::F32), one})) == "f32[seq]");
  CHECK(type_text(g("Range", {zero, one, g.scalar(0.25, DType::F32)})) == "f32[4]");
}

TEST_CASE("an input's default is no constant") {
  Sketch g;
  Value* shape = g.input({2}, DType::I64);
  shape->tensor = Tensor::list({3, 2});
  CHECK(type_text(g("Reshape", {g.input({6}), shape})) == "f32[?, ?]");
}

}  // namespace
}  // namespace rw
