#include "engine/io/dot.h"
#include "tests/engine/io/scratch.h"

using namespace rw;
using namespace rw::testing;
using doctest::Contains;

TEST_CASE("the summary counts what a model has") {
  CHECK(summarize_model(model_with_weights(500, 1)) ==
        "opsets: ai.onnx 23\ninputs:\n  x: f32[500]\noutputs:\n  y: f32[500]\n"
        "1 constant, 2.0 kB\n1 node:\n  1 Add\n");
}

TEST_CASE("names from a model stay text in the terminal and in DOT") {
  const Model model = Scratch().load(R"({
    "inputs": [{"name": "\"]; evil [\\N &lt; \u001b[2J", "dtype": "f32", "shape": ["\u001b"]}],
    "outputs": ["y"],
    "nodes": [{"op": "my.\u0007", "inputs": ["\"]; evil [\\N &lt; \u001b[2J"], "outputs": ["y"], "attrs": {"\r": "\u001b"}}]})");
  const std::string dot = to_dot(model.graph);
  CHECK(Text{dot} == Contains(R"([label="\"]; evil [\\N &amp;lt; \\x1b[2J\n", shape=ellipse)"));
  CHECK((dot + summarize_model(model) + list_nodes(model)).find_first_of("\x1b\x07\r") ==
        std::string::npos);
}

TEST_CASE("a drawing of some nodes shows the values that cross their boundary") {
  const Model model = model_with_weights(2, 1.5);
  const std::string dot = to_dot(model.graph.sorted_nodes());
  CHECK(Text{dot} == Contains(R"(n0 [label="Add\n[1.5, 1.5]\n"])"));
  CHECK(Text{dot} == Contains("n1 -> n0"));
  CHECK(Text{dot} == Contains("n0 -> n2"));
}
