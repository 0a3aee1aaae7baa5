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

Value* add_to(Graph& graph, OpName op, const std::vector<Value*>& inputs,
              Attributes attributes = {}) {
  return graph.add_node(op, inputs, std::move(attributes))->output();
}

Value* with_captures(Draft& g, OpName op, const std::vector<Value*>& inputs, Attributes attributes,
                     const std::vector<Value*>& captures) {
  Node* node = g.graph.add_node(op, inputs, std::move(attributes));
  g.graph.set_captures(*node, captures);
  infer_node(g.model.ops, *node);
  return node->output();
}

/// A Loop that adds `[0]`, `[0, 1]`, `[0, 1, 2]` and so on to a sequence, or `[i]` unless `ragged`.
Value* append_ranges(Draft& g, Value* trips, Value* start, bool ragged = true) {
  auto body = std::make_shared<Graph>();
  Value* trip = body->add_input("i", {});
  body->add_output(body->add_input("go", {}));
  Value* items = add_to(*body, "Identity", {body->add_input("items", {})});
  Value* one = body->add_constant(Tensor::scalar(DType::I64, 1));
  Value* first = ragged ? body->add_constant(Tensor::scalar(DType::I64, 0)) : trip;
  Value* range = add_to(*body, "Range", {first, add_to(*body, "Add", {trip, one}), one});
  body->add_output(add_to(*body, "SequenceInsert", {items, range}));
  return with_captures(g, "Loop", {trips, nullptr, start}, {{"body", body}}, {});
}

Value* joined(Draft& g, Value* items, int64_t axis = 0, int64_t new_axis = 0) {
  return g("ConcatFromSequence", {items}, {{"axis", axis}, {"new_axis", new_axis}});
}

NamedTensors with_count(int64_t count) { return {{"n", Tensor::list({count}).reshaped({})}}; }

TEST_CASE("a Loop appends items of differing shapes, and leaves its first sequence as it was") {
  Draft g;
  Value *n = g.in("n", {}, DType::I64), *start = g("SequenceConstruct", {g.list({7})});
  Value* items = append_ranges(g, n, start);
  g.out(joined(g, items));
  g.out(g("SequenceAt", {items, g.scalar(-1)}));
  g.out(joined(g, append_ranges(g, n, start, false), -1, 1));
  CHECK(type_text(g.graph.outputs()[0].value) == "i64[?]");
  Session session = g.session();
  const NamedTensors three = session.run(with_count(3));
  CHECK(three[0].tensor == Tensor::list({7, 0, 0, 1, 0, 1, 2}));
  CHECK(three[1].tensor == Tensor::list({0, 1, 2}));
  CHECK(three[2].tensor == Tensor::list({7, 0, 1, 2}).reshaped({1, 4}));
  CHECK(session.run(with_count(0))[0].tensor == Tensor::list({7}));
  const size_t arena = session.arena_bytes();
  for (int i = 0; i < 20; ++i) session.run(with_count(3));
  CHECK(session.arena_bytes() == arena);
}

TEST_CASE("a sequence may have thousands of items") {
  Draft g;
  Value* items = append_ranges(g, g.in("n", {}, DType::I64), g("SequenceEmpty", {}), false);
  g.out(g("ReduceSum", {joined(g, items)}));
  CHECK(g.session().run(with_count(10000))[0].tensor == Tensor::list({49995000}));
}

TEST_CASE("an edit at a position known only to the run changes no other sequence") {
  Draft g;
  Value* at = g.in("n", {}, DType::I64);
  Value* items = g("SequenceConstruct", {g.list({1}), g.list({2, 3})});
  Value* fewer = g("SequenceErase", {items, at});
  g.out(joined(g, g("SequenceInsert", {fewer, g.list({8})})));
  g.out(joined(g, g("SequenceInsert", {items, g.list({9}), at})));
  g.out(g("SequenceAt", {items, at}));
  Session session = g.session();
  CHECK(mentions(error_of([&] { session.run(with_count(2)); }),
                 "position 2 is out of range in a sequence of 2 items"));
  const NamedTensors front = session.run(with_count(0)), back = session.run(with_count(-1));
  CHECK(front[0].tensor == Tensor::list({2, 3, 8}));
  CHECK(front[1].tensor == Tensor::list({9, 1, 2, 3}));
  CHECK(back[0].tensor == Tensor::list({1, 8}));
  CHECK(back[1].tensor == Tensor::list({1, 9, 2, 3}));
  CHECK(back[2].tensor == Tensor::list({2, 3}));
}

TEST_CASE("an If gives a sequence, or an optional that may be empty") {
  const auto branch = [](OpName op, bool reads) {
    auto graph = std::make_shared<Graph>();
    graph->add_output(
        add_to(*graph, op, std::vector<Value*>(reads ? 1 : 0, graph->add_capture(0))));
    return graph;
  };
  Draft g;
  Value* holds = g("Greater", {g.in("n", {}, DType::I64), g.scalar(0)});
  Value* items = g("SequenceConstruct", {g.list({1}), g.list({2})});
  Value* maybe = with_captures(
      g, "If", {holds},
      {{"then_branch", branch("Optional", true)}, {"else_branch", branch("Optional", false)}},
      {items});
  Value* chosen = with_captures(g, "If", {g("OptionalHasElement", {maybe})},
                                {{"then_branch", branch("OptionalGetElement", true)},
                                 {"else_branch", branch("SequenceEmpty", false)}},
                                {maybe});
  g.out(g("SequenceLength", {chosen}));
  Session session = g.session();
  CHECK(session.run(with_count(1))[0].tensor.numbers() == Numbers{2});
  CHECK(session.run(with_count(0))[0].tensor.numbers() == Numbers{0});
  g.out(joined(g, g("OptionalGetElement", {maybe})));
  CHECK(mentions(error_of([&] { g.session().run(with_count(0)); }), "the optional is empty"));
}

TEST_CASE("SequenceMap pairs the parts of an axis of any size with a tensor") {
  Draft g;
  Value* x = g.in("x", {2, named("n")});
  auto body = std::make_shared<Graph>();
  body->add_output(
      add_to(*body, "Add", {body->add_input("part", {}), body->add_input("term", {})}));
  Value* parts = g("SplitToSequence", {x, g.scalar(2)}, {{"axis", int64_t{1}}});
  g.out(
      joined(g, with_captures(g, "SequenceMap", {parts, g.floats({10})}, {{"body", body}}, {}), 1));
  g.out(joined(g, g("SplitToSequence", {x}, {{"axis", int64_t{1}}, {"keepdims", int64_t{0}}})));
  const NamedTensors results = g.session().run(kTwoByFive);
  CHECK(results[0].tensor == f32({2, 5}, {10, 11, 12, 13, 14, 15, 16, 17, 18, 19}));
  CHECK(results[1].tensor == f32({10}, {0, 5, 1, 6, 2, 7, 3, 8, 4, 9}));
}

TEST_CASE("a sequence that is misused is named") {
  const auto refusal = [](absl::FunctionRef<Value*(Draft&, Value*)> use, int64_t trips = 2) {
    Draft g;
    g.out(use(g, append_ranges(g, g.in("n", {}, DType::I64), g("SequenceEmpty", {}))));
    return error_of([&] { g.session().run(with_count(trips)); });
  };
  CHECK(mentions(refusal([](Draft&, Value* items) { return items; }), "is no tensor"));
  CHECK(mentions(refusal([](Draft& g, Value* items) { return g("Neg", {items}); }),
                 "input 0 must be a tensor"));
  CHECK(mentions(refusal([](Draft& g, Value* items) { return joined(g, items); }, 0),
                 "an empty sequence cannot be joined"));
  CHECK(mentions(refusal([](Draft& g, Value* items) { return joined(g, items, 0, 1); }),
                 "shapes [1] and [2] cannot be joined"));
  CHECK(mentions(refusal([](Draft& g, Value* items) {
                   return joined(g, g("SequenceInsert", {items, g.floats({1})}));
                 }),
                 "a sequence of i64 cannot take an item of f32"));
  CHECK(mentions(refusal([](Draft& g, Value* items) {
                   return g("SequenceLength", {g("SequenceAt", {items, g.scalar(0)})});
                 }),
                 "input 0 must be a sequence"));
}

}  // namespace
}  // namespace rw
