#include "tests/runtime/models.h"

namespace rw {
namespace {

const NamedTensors kTwoByFive{{"x", f32({2, 5}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9})}};

/// An item of `x` cut along its last axis, whose size is `width`.
Tensor item_of_split(Dim width, const Tensor& lengths, int64_t position, int64_t keepdims = 1) {
  Draft g;
  Value* parts = g("SplitToSequence",
                   {g.in("x", {2, width}), lengths ? g.graph.add_constant(lengths) : nullptr},
                   {{"axis", int64_t{-1}}, {"keepdims", keepdims}});
  g.out(g("SequenceAt", {parts, g.scalar(static_cast<double>(position))}));
  return g.session().run(kTwoByFive)[0].tensor;
}

TEST_CASE("an item of a split sequence runs, whether or not the size is known") {
  const Tensor one = Tensor::scalar(DType::I64, 1), two = Tensor::scalar(DType::I32, 2);
  for (const Dim width : {Dim(5), named("n")}) {
    CAPTURE(to_string(width));
    CHECK(item_of_split(width, two, 1) == f32({2, 2}, {2, 3, 7, 8}));
    CHECK(item_of_split(width, two, -1) == f32({2, 1}, {4, 9}));
    CHECK(item_of_split(width, Tensor::list({1, 4}), 0) == f32({2, 1}, {0, 5}));
    CHECK(item_of_split(width, {}, -2) == f32({2, 1}, {3, 8}));
    CHECK(item_of_split(width, {}, 3, 0) == f32({2}, {3, 8}));
    CHECK(item_of_split(width, one, 3, 0) == f32({2}, {3, 8}));
    CHECK(error_of([&] { item_of_split(width, two, 3); }) != "no error");
    CHECK(error_of([&] { item_of_split(width, Tensor::list({1, 3}), 0); }) != "no error");
  }
}

TEST_CASE("a sequence that is built item by item is joined in its order") {
  Draft g;
  Value* x = g.in("x", {named("n")});
  Value* items = g("SequenceInsert", {g("SequenceEmpty", {}), x});
  items = g("SequenceInsert", {items, g("Neg", {x}), g.scalar(0)});
  items = g("SequenceInsert", {items, g("Add", {x, x}), g.scalar(-1)});
  g.out(g("ConcatFromSequence", {items}, {{"axis", int64_t{0}}}));
  g.out(g("ConcatFromSequence", {g("SequenceErase", {items})},
          {{"axis", int64_t{-1}}, {"new_axis", int64_t{1}}}));
  g.out(g("SequenceLength", {items}));
  g.out(g("SequenceAt", {g("SequenceConstruct", {x, g("Neg", {x})}), g.scalar(-1)}));
  const NamedTensors results = g.session().run({{"x", f32({2}, {1, 3})}});
  CHECK(results[0].tensor == f32({6}, {-1, -3, 2, 6, 1, 3}));
  CHECK(results[1].tensor == f32({2, 2}, {-1, 2, -3, 6}));
  CHECK(results[2].tensor == Tensor::scalar(DType::I64, 3));
  CHECK(results[3].tensor == f32({2}, {-1, -3}));
}

TEST_CASE("a sequence whose items only a run could tell is refused by name") {
  Draft g;
  Value* parts = g("SplitToSequence", {g.in("x", {named("n")})});
  g.out(g("ConcatFromSequence", {parts}, {{"axis", int64_t{0}}}));
  CHECK(mentions(error_of([&] { g.session(); }), "'SplitToSequence' has no kernel"));
}

}  // namespace
}  // namespace rw
