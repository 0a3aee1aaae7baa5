#include "tests/engine/ops/sketch.h"

namespace rw {
namespace {

constexpr Bounds kFilled{1, INT64_MAX}, kMaybeEmpty{0, INT64_MAX};

TEST_CASE("only a dim that is just concatenated may be 0") {
  Sketch g;
  Value* past = g.input({named("past"), named("batch")});
  Value* fresh = g.input({named("batch"), named("seq")});
  g.graph.add_output(g.concat({g("Transpose", {past}), g("Relu", {fresh})}, -1));
  g.graph.add_output(g("Shape", {past}));
  auto bounds = infer_model(g.model);
  CHECK(bounds["past"] == kMaybeEmpty);
  CHECK(bounds["batch"] == kFilled);
  CHECK(bounds["seq"] == kFilled);

  g.graph.add_output(g("Softmax", {past}));
  CHECK(infer_model(g.model)["past"] == kFilled);
  g.model.assumptions["past"] = {2, 9};
  CHECK(infer_model(g.model)["past"] == Bounds{2, 9});
}

TEST_CASE("a table of positions bounds the sequence") {
  Sketch g;
  Value* x = g.input({named("seq"), 8});
  Value* rows = g("Slice", {g.input({64, 8}), g.list({0}), g.size(x, 0)});
  Value* sum = g("Add", {x, rows});
  SUBCASE("unless nothing needs the sum") { CHECK(infer_model(g.model)["seq"] == kFilled); }
  SUBCASE("and the slice is then as long as the sequence") {
    g.graph.add_output(sum);
    CHECK(infer_model(g.model)["seq"] == Bounds{1, 64});
    CHECK(type_text(rows) == "f32[seq, 8]");
  }
}

TEST_CASE("a slice of one row broadcasts to any length, and bounds nothing") {
  Sketch g;
  Value* x = g.input({named("seq")});
  g.graph.add_output(g("Add", {x, g("Slice", {g.input({1}), g.list({0}), g.size(x, 0)})}));
  CHECK(infer_model(g.model)["seq"] == kFilled);
}

TEST_CASE("positions that follow a cache start within their table") {
  Sketch g;
  Value *past = g.input({named("past")}), *x = g.input({named("seq")});
  Value* all = g.concat({past, x});
  Value* sum = g("Add", {x, g("Slice", {g.input({64}), g.size(past, 0), g.size(all, 0)})});
  g.graph.add_output(sum);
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
