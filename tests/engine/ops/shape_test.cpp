#include "tests/engine/ops/sketch.h"

namespace rw {
namespace {

TEST_CASE("broadcasting never equates two symbols") {
  Sketch g;
  const Dim a = named("a"), b = named("b"), empty = Dim::symbol("e", {0, INT64_MAX});
  const auto sum = [&](Shape x, Shape y) {
    return g("Add", {g.input(std::move(x)), g.input(std::move(y))});
  };
  CHECK(type_text(sum({a, 1}, {b})) == "f32[a, b]");
  CHECK(type_text(sum({a}, {b})) == "f32[max(a, b)]");
  CHECK(type_text(sum({a}, {5})) == "f32[5]");
  CHECK(type_text(sum({a}, {min(a, 64)})) == "f32[a]");
  CHECK(type_text(sum({max(3 - 2 * a, 0)}, {a})) == "f32[a]");
  const Dim size = sum({a}, {empty})->type.shape->front();
  const auto at = [&](int64_t x, int64_t y) {
    return size.evaluate(
        [&](const std::string& name) { return std::optional(name == "a" ? x : y); });
  };
  CHECK(at(1, 0) == 0);
  CHECK(at(1, 3) == 3);
  CHECK(at(3, 1) == 3);
}

TEST_CASE("Reshape resolves 0 and -1") {
  Sketch g;
  Value* x = g.input({named("b"), named("s"), 64});
  CHECK(type_text(g("Reshape", {x, g.list({0, 0, -1, 16})})) == "f32[b, s, 4, 16]");
  CHECK(type_text(g("Reshape", {x, g.list({-1, 32})})) == "f32[2 * b * s, 32]");
  CHECK(type_text(g("Reshape", {x, g.concat({g.size(x, 1), g.list({-1})})})) == "f32[s, 64 * b]");
  CHECK(type_text(g("Reshape", {x, g.input({2}, DType::I64)})) == "f32[?, ?]");
  Value* none = g.input({3, 0});
  CHECK(type_text(g("Reshape", {none, g.list({0, 5})}, {{"allowzero", 1}})) == "f32[0, 5]");
  CHECK(type_text(g("Reshape", {none, g.list({0, -1})})) == "f32[3, 0]");
}

TEST_CASE("a symbolic size that may be 0 makes Reshape copy the input's") {
  Sketch g;
  Value* x = g.input({2, Dim::symbol("past", {0, INT64_MAX}), 6});
  Value* kept = g("Reshape", {x, g.concat({g.size(x, 1), g.list({12})})});
  CHECK(type_text(kept) == "f32[past, 12]");
  Value* open = g("Reshape", {x, g.concat({g.size(x, 1), g.list({-1})})});
  const Dim rows = open->type.shape->front();
  CHECK(rows.evaluate([](const std::string&) { return std::optional<int64_t>(0); }) == 2);
  CHECK(rows.evaluate([](const std::string&) { return std::optional<int64_t>(5); }) == 5);
}

TEST_CASE("Slice gives the length that slicing each real size gives") {
  const Ints indices{INT64_MIN, -7, -3, -1, 0, 1, 2, 6, INT64_MAX - 1};
  const auto walked = [](int64_t size, int64_t start, int64_t end, int64_t step) {
    const int64_t last = step > 0 ? size : size - 1;
    const auto place = [&](int64_t index, int64_t low) {
      return std::min(std::max(index < 0 ? index + size : index, low), last);
    };
    const int64_t stop = place(end, step > 0 ? 0 : -1);
    int64_t count = 0;
    for (int64_t i = place(start, 0); step > 0 ? i < stop : i > stop; i += step) ++count;
    return count;
  };
  Sketch g;
  Value* x = g.input({Dim::symbol("n", {0, INT64_MAX})});
  for (const int64_t start : indices) {
    for (const int64_t end : indices) {
      for (const int64_t step : {-2, -1, 1, 3}) {
        const Value* y = g("Slice", {x, g.list({start}), g.list({end}), nullptr, g.list({step})});
        for (int64_t size = 0; size < 9; ++size) {
          const auto length = y->type.shape->front().evaluate(
              [&](const std::string&) { return std::optional(size); });
          CAPTURE(to_string(Shape{size, start, end, step}));
          REQUIRE(length == walked(size, start, end, step));
        }
      }
    }
  }
}

TEST_CASE("Slice takes symbolic bounds") {
  Sketch g;
  Value* fresh = g.input({named("seq")});
  Value* all = g.concat({g.input({Dim::symbol("past", {0, INT64_MAX})}), fresh});
  Value* back = g("Neg", {g.size(fresh, 0)});
  CHECK(type_text(g("Slice", {all, back, g.list({INT64_MAX})})) == "f32[seq]");
  CHECK(type_text(g("Slice", {all, g.list({0}), back})) == "f32[past]");
  CHECK(type_text(g("Slice", {g.input({64}), g.list({0}), g.size(fresh, 0)})) ==
        "f32[min(seq, 64)]");
}

TEST_CASE("windows slide over symbolic images") {
  Sketch g;
  Value *x = g.input({named("n"), 4, named("h"), 9}), *w = g.input({6, 2, 3, 3});
  const Attributes halving{{"group", 2}, {"strides", Ints{2, 2}}, {"pads", Ints{1, 1, 1, 1}}};
  CHECK(type_text(g("Conv", {x, w}, halving)) == "f32[n, 6, floor((h + 1) / 2), 5]");
  CHECK(type_text(g("Conv", {x, w}, {{"group", 2}, {"auto_pad", "SAME_LOWER"}})) ==
        "f32[n, 6, h, 9]");
  CHECK(type_text(g("ConvTranspose", {x, g.input({4, 5, 2, 2})}, {{"strides", Ints{2, 2}}})) ==
        "f32[n, 5, 2 * h, 18]");
  const Attributes pool{
      {"kernel_shape", Ints{2}}, {"strides", Ints{2}}, {"pads", Ints{1, 1}}, {"ceil_mode", 1}};
  CHECK(type_text(g("MaxPool", {g.input({1, 1, 5})}, pool)) == "f32[1, 1, 3]");
  CHECK(type_text(g("Resize", {x, nullptr, g.floats({1, 1, 2, 0.5})})) == "f32[n, 4, 2 * h, 4]");
  CHECK(type_text(g("Pad", {x, g.list({1, 2}), nullptr, g.list({-2})})) == "f32[n, 4, h + 3, 9]");
}

TEST_CASE("products, reductions and gathers") {
  Sketch g;
  Value* x = g.input({named("b"), named("s"), 8});
  CHECK(type_text(g("MatMul", {x, g.input({8})})) == "f32[b, s]");
  CHECK(type_text(g("MatMul", {g.input({3, 1, 2, named("s")}), x})) == "f32[3, b, 2, 8]");
  CHECK(type_text(g("Einsum", {x, x}, {{"equation", "...id, ...jd -> ...ij"}})) == "f32[b, s, s]");
  CHECK(type_text(g("Einsum", {x}, {{"equation", "cba"}})) == "f32[8, s, b]");
  CHECK(type_text(g("ReduceMean", {x, g.list({-1})})) == "f32[b, s, 1]");
  CHECK(type_text(g("ReduceSum", {x}, {{"keepdims", 0}})) == "f32[]");
  CHECK(type_text(g("ReduceSum", {x}, {{"noop_with_empty_axes", 1}})) == "f32[b, s, 8]");
  CHECK(type_text(g("ArgMax", {x}, {{"axis", 1}, {"keepdims", 0}})) == "i64[b, 8]");
  CHECK(type_text(g("Gather", {x, g.input({2, 3}, DType::I32)}, {{"axis", 1}})) ==
        "f32[b, 2, 3, 8]");
  CHECK(type_text(g("GatherND", {x, g.input({5, 2}, DType::I64)})) == "f32[5, 8]");
  CHECK(type_text(g.node("TopK", {x, g.list({3})}, {}, 2)->output(1)) == "i64[b, s, 3]");
  CHECK(type_text(g.node("Split", {x}, {{"axis", 2}}, 3)->output(2)) == "f32[b, s, 2]");
  CHECK(type_text(g("NonZero", {x})) == "i64[3, ?]");
  CHECK(type_text(g("Squeeze", {x})) == "f32[...]");
}

TEST_CASE("Attention extends its cache") {
  Sketch g;
  Value *q = g.input({2, named("s"), 32}), *kv = g.input({2, named("s"), 16});
  Value* past = g.input({2, 2, named("p"), 8});
  const Node* node = g.node("Attention", {q, kv, kv, nullptr, past, past},
                            {{"q_num_heads", 4}, {"kv_num_heads", 2}}, 4);
  CHECK(type_text(node->output(0)) == "f32[2, s, 32]");
  CHECK(type_text(node->output(1)) == "f32[2, 2, p + s, 8]");
  CHECK(type_text(node->output(3)) == "f32[2, 4, s, p + s]");
}

}  // namespace
}  // namespace rw
