#include "tests/engine/rewrite/rewritten.h"

namespace rw::testing {
namespace {

constexpr const char* kSignRules = R"(
  rule cancel { match Neg(Neg(x)) rewrite x }
  rule zero { match Mul(x, 0) rewrite ConstantOfShape(x.shape, value = 0.0) })";

/// `t = Neg(x)`, and an If on `c` whose first branch has these nodes and gives `a`.
std::string branching(const std::string& nodes, const std::string& condition = "c") {
  return R"({"inputs": [{"name": "x", "dtype": "f32", "shape": [2]}, {"name": "c", "dtype": "bool", "shape": []}],
    "outputs": ["y"],
    "constants": {"yes": {"dtype": "bool", "shape": [], "data": [true]}, "z": {"dtype": "f32", "shape": [], "data": [0]}},
    "nodes": [{"op": "Neg", "inputs": ["x"], "outputs": ["t"]},
      {"op": "Abs", "inputs": ["z"], "outputs": ["zero"]},
      {"op": "If", "inputs": [")" +
         condition + R"("], "outputs": ["y"], "attrs": {
        "then_branch": {"outputs": ["a"], "nodes": [)" +
         nodes + R"(]},
        "else_branch": {"outputs": ["b"], "nodes": [{"op": "Exp", "inputs": ["x"], "outputs": ["b"]}]}}}]})";
}

/// Also checks that the saved result is a fixed point.
std::string ops_after_rewriting(const std::string& json) {
  const Scratch scratch;
  Model model = scratch.load(json);
  rewrite_with(model, kSignRules);
  const std::string saved = scratch.saved(model);
  Model again = scratch.load(saved);
  rewrite_with(again, kSignRules);
  CHECK(scratch.saved(again) == saved);
  CHECK(ops_of(scratch.load(scratch.saved(model, "out.onnx"), "in.onnx").graph) ==
        ops_of(model.graph));
  return ops_of(model.graph);
}

TEST_CASE("rules run inside a body, and never across its boundary") {
  const std::string negated = R"({"op": "Neg", "inputs": ["t"], "outputs": ["a"]})";
  CHECK(ops_after_rewriting(branching(negated)) == "Neg If{Exp}{Neg}");
  CHECK(ops_after_rewriting(branching(R"({"op": "Neg", "inputs": ["t"], "outputs": ["u"]},
      {"op": "Neg", "inputs": ["u"], "outputs": ["a"]})")) == "Neg If{Exp}{Identity}");
  CHECK(ops_after_rewriting(branching(negated, "yes")) == "Identity");
}

TEST_CASE("a body sees outer constants, and lets go of what it no longer reads") {
  CHECK(ops_after_rewriting(branching(
            R"({"op": "Mul", "inputs": ["t", "zero"], "outputs": ["a"]})")) == "If{Exp}{Identity}");
}

TEST_CASE("a value that a Loop captures has a reader") {
  CHECK(ops_after_rewriting(R"({
    "inputs": [{"name": "x", "dtype": "f32", "shape": [2]}, {"name": "n", "dtype": "i64", "shape": []}],
    "outputs": ["y"],
    "nodes": [{"op": "Neg", "inputs": ["x"], "outputs": ["t"]},
      {"op": "Neg", "inputs": ["t"], "outputs": ["u"]},
      {"op": "Loop", "inputs": ["n", "", "u"], "outputs": ["y"], "attrs": {"body": {
        "inputs": [{"name": "i", "dtype": "i64", "shape": []}, {"name": "go", "dtype": "bool", "shape": []},
                   {"name": "s", "dtype": "f32", "shape": [2]}],
        "outputs": ["go", "next"],
        "nodes": [{"op": "Neg", "inputs": ["s"], "outputs": ["p"]}, {"op": "Neg", "inputs": ["p"], "outputs": ["q"]},
                  {"op": "Add", "inputs": ["q", "t"], "outputs": ["next"]}]}}}]})") ==
        "Neg Neg Loop{Add}");
}

}  // namespace
}  // namespace rw::testing
