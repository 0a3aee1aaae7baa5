#include "engine/ops/filled_dims.h"
#include "tests/engine/ops/sketch.h"

namespace rw {
namespace {

TEST_CASE("any dim may be 0, and only one that is just concatenated is meant to be") {
  Sketch g;
  Value* past = g.input({named("past"), named("batch")});
  Value* fresh = g.input({named("batch"), named("seq")});
  g.graph.add_output(g.concat({g("Transpose", {past}), g("Relu", {fresh})}, -1));
  g.graph.add_output(g("Shape", {past}));
  CHECK(infer_model(g.model)["seq"] == kAnySize);
  CHECK(filled_symbols(g.model.ops, g.graph.inputs(), {}, true).contains("seq"));
  CHECK_FALSE(filled_symbols(g.model.ops, g.graph.inputs(), {}, true).contains("past"));

  g.graph.add_output(g("Softmax", {past}));
  CHECK(filled_symbols(g.model.ops, g.graph.inputs(), {}, true).contains("past"));
  g.graph.assumptions.add({{"past"}, {2, 9}});
  CHECK(infer_model(g.model)["past"] == Bounds{2, 9});
}

TEST_CASE("a table of positions bounds the sequence") {
  Sketch g;
  Value* x = g.input({named("seq"), 8});
  Value* rows = g("Slice", {g.input({64, 8}), g.list({0}), g.size(x, 0)});
  Value* sum = g("Add", {x, rows});
  SUBCASE("unless nothing needs the sum") { CHECK(infer_model(g.model)["seq"] == kAnySize); }
  SUBCASE("and the slice is then as long as the sequence") {
    g.graph.add_output(sum);
    CHECK(infer_model(g.model)["seq"] == Bounds{0, 64});
    CHECK(type_text(rows) == "f32[seq, 8]");
  }
}

TEST_CASE("a slice of one row broadcasts to any length, and bounds nothing") {
  Sketch g;
  Value* x = g.input({named("seq")});
  g.graph.add_output(g("Add", {x, g("Slice", {g.input({1}), g.list({0}), g.size(x, 0)})}));
  CHECK(infer_model(g.model)["seq"] == kAnySize);
}

TEST_CASE("positions that follow a cache start within their table") {
  Sketch g;
  Value *past = g.input({named("past")}), *x = g.input({named("seq")});
  Value* all = g.concat({past, x});
  Value* sum = g("Add", {x, g("Slice", {g.input({64}), g.size(past, 0), g.size(all, 0)})});
  g.graph.add_output(sum);
  g.graph.assumptions.add({{"seq"}, kFilled});
  CHECK(infer_model(g.model)["past"] == Bounds{0, 63});
  CHECK(type_text(sum) == "f32[seq]");
}

TEST_CASE("an image is at least as large as a kernel") {
  Sketch g;
  Value* x = g.input({1, 3, named("width")});
  g.graph.add_output(g("Conv", {x, g.input({8, 3, 16})}, {{"strides", Ints{16}}}));
  CHECK(infer_model(g.model)["width"] == Bounds{16, INT64_MAX});
}

}  // namespace
}  // namespace rw
