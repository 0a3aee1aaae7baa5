// What rewriting takes for granted about input sizes, and what it never does.

#include <fmt/format.h>

#include "engine/ops/input_dims.h"
#include "runtime/session.h"
#include "tests/engine/io/scratch.h"
#include "tests/models/shipped.h"

namespace rw::testing {
namespace {

Tensor ones(Sizes sizes) {
  const std::vector<double> numbers(element_count(sizes), 1);
  return Tensor::from_numbers(DType::F32, std::move(sizes), numbers);
}

Tensor first_output(const Model& model, const NamedTensors& inputs) {
  return Session(CompiledModel(model.clone())).run(inputs)[0].tensor;
}

/// The model as it is, and rewritten and then read back from each format.
std::vector<Model> every_form(const std::string& json) {
  const Scratch scratch;
  std::vector<Model> forms;
  forms.push_back(scratch.load(json));
  const Model rewritten = with_shipped_rules(forms[0]);
  for (const std::string name : {"out.json", "out.onnx"}) {
    scratch.saved(rewritten, name);
    forms.push_back(load_model(scratch / name));
  }
  return forms;
}

constexpr const char* kTwoInputs = R"("inputs": [{"name": "a", "dtype": "f32", "shape": ["n"]},
                                                 {"name": "b", "dtype": "f32", "shape": ["n"]}])";

TEST_CASE("two dims of one name may differ where the graph does not tie them") {
  for (const Model& model : every_form(fmt::format(R"({{{}, "outputs": ["y"], "nodes": [
      {{"op": "Shape", "inputs": ["a"], "outputs": ["s"]}},
      {{"op": "Shape", "inputs": ["b"], "outputs": ["t"]}},
      {{"op": "Sub", "inputs": ["t", "s"], "outputs": ["y"]}}]}})",
                                                   kTwoInputs))) {
    CHECK(describe_assumptions(model.graph) == "");
    CHECK(first_output(model, {{"a", ones({1})}, {"b", ones({5})}}) == Tensor::list({4}));
  }
}

TEST_CASE("a rewrite that needs two dims equal says so, and each format keeps that") {
  const std::vector<Model> forms = every_form(fmt::format(R"({{{}, "outputs": ["y"], "nodes": [
      {{"op": "Add", "inputs": ["a", "b"], "outputs": ["sum"]}},
      {{"op": "Shape", "inputs": ["sum"], "outputs": ["s"]}},
      {{"op": "Expand", "inputs": ["a", "s"], "outputs": ["wide"]}},
      {{"op": "MatMul", "inputs": ["wide", "sum"], "outputs": ["y"]}}]}})",
                                                          kTwoInputs));
  const NamedTensors unequal{{"a", ones({1})}, {"b", ones({3})}};
  CHECK(first_output(forms[0], unequal).numbers() == std::vector{6.0});
  for (const Model& model : std::span(forms).subspan(1)) {
    CHECK(describe_assumptions(model.graph) == "assumes: n, the same in every input\n");
    CHECK(Text{error_of([&] { first_output(model, unequal); })} ==
          doctest::Contains("rewritten for those being equal"));
  }
}

TEST_CASE("a simplification alone is worth no assumption, and equal products tie no sizes") {
  for (const char* op : {"Expand", "Reshape"}) {
    for (const Model& model : every_form(fmt::format(R"({{"outputs": ["y"],
        "inputs": [{{"name": "a", "dtype": "f32", "shape": ["n", "m"]}},
                   {{"name": "b", "dtype": "f32", "shape": ["n", "m"]}}],
        "nodes": [{{"op": "Shape", "inputs": ["b"], "outputs": ["s"]}},
                  {{"op": "{}", "inputs": ["a", "s"], "outputs": ["y"]}}]}})",
                                                     op))) {
      const Sizes given = op == std::string("Expand") ? Sizes{1, 4} : Sizes{2, 6};
      CHECK(first_output(model, {{"a", ones(given)}, {"b", ones({3, 4})}}).sizes() == Sizes{3, 4});
    }
  }
}

TEST_CASE("a graph that release 1.0 rewrote keeps one size for each name") {
  const Model model = Scratch().load(fmt::format(
      R"({{{}, "assumptions": {{"n": {{"min": 1}}}}, "outputs": ["a", "b"], "nodes": []}})",
      kTwoInputs));
  CHECK(Text{error_of([&] {
          first_output(model, {{"a", ones({1})}, {"b", ones({3})}});
        })} == doctest::Contains("but n is 1 in 'a'"));
}

TEST_CASE("an If on an empty dim keeps both branches") {
  for (const Model& model : every_form(R"({
      "inputs": [{"name": "x", "dtype": "f32", "shape": ["n"]}], "outputs": ["y"],
      "constants": {"zero": {"dtype": "i64", "data": [0]}, "seven": {"dtype": "f32", "data": [7]}},
      "nodes": [
        {"op": "Relu", "inputs": ["x"], "outputs": ["r"]},
        {"op": "Shape", "inputs": ["r"], "outputs": ["s"]},
        {"op": "Equal", "inputs": ["s", "zero"], "outputs": ["c"]},
        {"op": "If", "inputs": ["c"], "outputs": ["y"], "attrs": {
          "then_branch": {"outputs": ["p"], "nodes": [{"op": "Neg", "inputs": ["seven"], "outputs": ["p"]}]},
          "else_branch": {"outputs": ["q"], "nodes": [{"op": "Neg", "inputs": ["r"], "outputs": ["q"]}]}}}]})")) {
    CHECK(first_output(model, {{"x", ones({0})}}).numbers() == std::vector{-7.0});
    CHECK(first_output(model, {{"x", ones({2})}}).numbers() == std::vector{-1.0, -1.0});
  }
}

TEST_CASE("what a branch assumes binds only the runs that take it") {
  const std::vector<Model> forms = every_form(R"({
      "inputs": [{"name": "a", "dtype": "f32", "shape": ["n"]}, {"name": "b", "dtype": "f32", "shape": ["n"]},
                 {"name": "both", "dtype": "bool", "shape": []}], "outputs": ["y"],
      "nodes": [{"op": "If", "inputs": ["both"], "outputs": ["y"], "attrs": {
        "then_branch": {"outputs": ["p"], "nodes": [
          {"op": "Add", "inputs": ["a", "b"], "outputs": ["sum"]},
          {"op": "Shape", "inputs": ["sum"], "outputs": ["s"]},
          {"op": "Expand", "inputs": ["a", "s"], "outputs": ["wide"]},
          {"op": "MatMul", "inputs": ["wide", "sum"], "outputs": ["p"]}]},
        "else_branch": {"outputs": ["q"], "nodes": [{"op": "Neg", "inputs": ["b"], "outputs": ["q"]}]}}}]})");
  const auto run = [](const Model& model, int64_t length, bool both) {
    return first_output(model, {{"a", ones({length})},
                                {"b", ones({2})},
                                {"both", Tensor::scalar(DType::Bool, both ? 1 : 0)}});
  };
  for (const Model& model : std::span(forms).subspan(1)) {
    CHECK(run(model, 0, false).numbers() == std::vector{-1.0, -1.0});
    CHECK(run(model, 2, true).numbers() == std::vector{4.0});
    CHECK(Text{error_of([&] { run(model, 1, true); })} == doctest::Contains("was rewritten for"));
  }
}

TEST_CASE("a stale declared type folds nothing") {
  for (const Model& model : every_form(R"({
      "inputs": [{"name": "x", "dtype": "f32", "shape": ["n", 1, 4]}], "outputs": ["y"],
      "values": {"h": {"dtype": "f32", "shape": [2, 4]}},
      "nodes": [{"op": "Squeeze", "inputs": ["x"], "outputs": ["h"]},
                {"op": "Shape", "inputs": ["h"], "outputs": ["y"]}]})")) {
    CHECK(first_output(model, {{"x", ones({5, 1, 4})}}) == Tensor::list({5, 4}));
    CHECK(first_output(model, {{"x", ones({1, 1, 4})}}) == Tensor::list({4}));
  }
}

}  // namespace
}  // namespace rw::testing
