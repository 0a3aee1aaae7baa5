#include <cmath>
#include <cstring>

#include "engine/base/error.h"
#include "engine/io/tensor_file.h"
#include "engine/ops/infer.h"
#include "tests/engine/io/scratch.h"

using namespace rw;
using namespace rw::testing;
using doctest::Contains;

namespace {

constexpr std::string_view kCleanGraph = R"({
  "version": 1,
  "opsets": {"ai.onnx": 23},
  "inputs": [{"name": "x", "dtype": "f32", "shape": ["n", 2]}],
  "outputs": ["y"],
  "constants": {
    "b": {"dtype": "f32", "shape": [2], "data": [0.5, "-inf"]}
  },
  "nodes": [
    {"op": "Add", "inputs": ["x", "b"], "outputs": ["t"]},
    {"op": "Elu", "inputs": ["t"], "outputs": ["u"], "attrs": {"alpha": 2.0}},
    {"op": "Cast", "inputs": ["u"], "outputs": ["y"], "attrs": {"to": "f16"}}
  ]
}
)";

std::string clean_but(std::string_view from, std::string_view to) {
  std::string text(kCleanGraph);
  REQUIRE(text.find(from) != std::string::npos);
  return text.replace(text.find(from), from.size(), to);
}

}  // namespace

TEST_CASE("a graph as people type it gives the clean one") {
  const Scratch scratch;
  std::string wide = "\xff\xfe", crlf = "\xef\xbb\xbf";
  for (const char letter : kCleanGraph) {
    wide += {letter, '\0'};
    crlf += letter == '\n' ? "\r\n" : std::string(1, letter);
  }
  const std::string unordered = R"(// typed
    {"nodes": [{"attrs": {"to": 10}, "outputs": ["y"], "inputs": ["u"], "op": "Cast"},
               {"op": "Elu", "inputs": ["t"], "outputs": ["u"], "attrs": {"alpha": 2}},
               {"op": "Add", "inputs": ["x", "b"], "outputs": ["t"], "_why": "NaN, ]"}, /* , */ ],
     "constants": {"b": {"dtype": "f32", "data": [5e-1, -Infinity]}},
     "outputs": ["y"], "inputs": [{"name": "x", "dtype": "f32", "shape": ["n", 2]}],})";
  for (const std::string& text : {std::string(kCleanGraph), wide, crlf, unordered}) {
    CHECK(scratch.saved(scratch.load(text, "modèle 1.JSON")) == kCleanGraph);
  }
}

TEST_CASE("a bad graph is refused with its place and cause") {
  const Scratch scratch;
  const auto refusal = [&](std::string_view from, std::string_view to) {
    return scratch.refusal(clean_but(from, to));
  };
  CHECK(refusal(R"(["t"], "outputs": ["u"])", R"(["ghost"], "outputs": ["u"])") ==
        "in.json:11:36: node Elu: nothing defines its input 'ghost'");
  CHECK(refusal(R"("attrs": {"alpha)", R"("atrs": {"alpha)") ==
        "in.json:11:59: node Elu: the key \"atrs\" is unknown; did you mean 'attrs'?");
  CHECK(refusal(R"(0.5, "-inf")", "1") ==
        "in.json:7:10: constant 'b': shape [2] needs 2 values, found 1");
  CHECK(Text{refusal("0.5,", "1e50,")} == Contains("expected a value that f32 can hold"));
  CHECK(Text{refusal(R"("f32", "shape": [2])", R"("i8", "shape": [2])")} ==
        Contains("expected an integer, found 0.5"));
  CHECK(Text{refusal("[2],", "[4611686018427387904, 8],")} ==
        Contains("above the limit of 64 GiB"));
  CHECK(Text{refusal(R"("outputs": ["u"])", R"("outputs": ["t"])")} ==
        Contains("'t' is defined twice"));
  CHECK(Text{refusal(R"(["x", "b"])", R"(["u", "b"])")} == Contains("cycle"));
  CHECK(Text{refusal(R"("version": 1)", R"("version": 999, "new": 1)")} == Contains("version 999"));
  CHECK(Text{refusal(R"("dtype": "f32")", R"("dtype": "float32")")} == Contains("here \"f32\""));
  CHECK(Text{refusal(R"("op": "Add")", R"("op": "Add", "op": "Sub")")} ==
        Contains("\"op\" is given twice"));
  CHECK(Text{scratch.refusal(kCleanGraph.substr(0, 100))} ==
        Contains("in.json:4:53: this is not valid JSON"));
  CHECK(Text{scratch.refusal(std::string(200000, '['))} == Contains("limit of 256"));
  CHECK(scratch.refusal("") == "in.json: the file is empty");
}

TEST_CASE("another tool's file is named for what it is") {
  const Scratch scratch;
  CHECK(Text{scratch.refusal(R"({"format": "graph-model", "modelTopology": {}})")} ==
        Contains("TensorFlow.js"));
  CHECK(Text{scratch.refusal(R"({"blocks": []})")} == Contains("Paddle"));
  CHECK(Text{scratch.refusal(R"({"model_type": "bert"})")} == Contains("Hugging Face config"));
  const char* pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n";
  CHECK(Text{scratch.refusal(pointer, "model.onnx")} == Contains("Git LFS pointer"));
  CHECK(Text{scratch.refusal("PK\3\4", "model.onnx")} == Contains("zip archive"));
  scratch.write("w.safetensors", pointer);
  CHECK(
      Text{scratch.refusal(clean_but(R"("data": [0.5, "-inf"])", R"("file": "w.safetensors")"))} ==
      Contains("Git LFS pointer"));
}

TEST_CASE("every number, attribute kind and subgraph survives, in JSON and through ONNX") {
  const std::string text = R"({
  "version": 1,
  "opsets": {"ai.onnx": 23, "my.ops": 2},
  "ir_version": 11,
  "doc": "a \"model\"\n",
  "metadata": {
    "clé": {"bytes": "/w=="}
  },
  "assumptions": {"n": {"min": 0, "max": 64}},
  "name": "main",
  "inputs": [
    {"name": "x", "dtype": "f32", "shape": ["n", null]},
    {"name": "c", "dtype": "bool", "shape": [], "default": {"dtype": "bool", "shape": [], "data": [true]}}
  ],
  "outputs": ["y"],
  "constants": {
    "floats": {"dtype": "f32", "shape": [5], "data": [-0.0, "inf", "nan", 1e-45, 7.038530691851209e-26]},
    "signed_nan": {"dtype": "f32", "shape": [], "bytes": "AQDA/w=="},
    "ints": {"dtype": "i64", "shape": [2], "data": [-9223372036854775808, 9223372036854775807]},
    "huge": {"dtype": "u64", "shape": [], "data": [18446744073709551615]},
    "nibbles": {"dtype": "i4", "shape": [3], "bytes": "IQM="},
    "words": {"dtype": "string", "shape": [2], "data": ["", "é"]}
  },
  "nodes": [
    {"op": "my.ops.Mystery", "inputs": ["floats", "", "signed_nan", "ints", "huge", "nibbles", "words"], "outputs": ["", "t"], "attrs": {"a": 1, "b": 1.0, "c": {"float": "inf"}, "d": "inf", "e": {"floats": []}, "f": [], "g": {"strings": []}, "h": ["-inf", 1.0], "i": {"dtype": "f16", "shape": [1], "data": [0.5]}}, "name": "first", "doc": "why", "metadata": {"k": "v"}, "onnx": "mAYH"},
    {"op": "If", "inputs": ["c"], "outputs": ["y"], "attrs": {"else_branch": {
      "name": "no",
      "inputs": [],
      "outputs": ["r"],
      "constants": {},
      "nodes": [
        {"op": "Neg", "inputs": ["x"], "outputs": ["r"]}
      ],
      "values": {
        "r": {"dtype": "f32"}
      }
    }, "then_branch": {
      "name": "yes",
      "inputs": [],
      "outputs": ["r"],
      "constants": {},
      "nodes": [
        {"op": "Add", "inputs": ["x", "t"], "outputs": ["r"]}
      ],
      "values": {
        "r": {"dtype": "f32"}
      }
    }}}
  ],
  "values": {
    "t": {"dtype": "f32", "shape": []},
    "y": {"dtype": "f32", "shape": ["n", null], "doc": "the result"}
  }
}
)";
  const Scratch scratch;
  const Model model = scratch.load(text);
  CHECK(model.graph.sorted_nodes()[1]->captures().size() == 2);
  CHECK(!model.graph.inputs()[1]->is_constant);
  CHECK(scratch.saved(model) == text);
  scratch.saved(model, "out.onnx");
  CHECK(scratch.saved(load_model(scratch / "out.onnx")) == text);
}

TEST_CASE("saving settles names once, and leaves out what nothing reads") {
  const Scratch scratch;
  Model model = scratch.load(kCleanGraph);
  Graph& graph = model.graph;
  graph.add_constant(Tensor::list({1}), "unread");
  Node& add = *graph.sorted_nodes()[0];
  add.input(1)->name = "";
  add.output()->name = "y";
  Node& dropout = *graph.add_node("Dropout", std::vector{add.output()}, {}, 2);
  Node& split = *graph.add_node("Split", std::vector{dropout.output()},
                                {{"num_outputs", int64_t{2}}, {"axis", int64_t{1}}}, 2);
  split.output()->name = "x";
  graph.set_operand(graph.node_at(1), 0, split.output());
  infer_model(model);

  const std::string text = scratch.saved(model);
  CHECK(Text{text} == Contains(R"({"op": "Add", "inputs": ["x", "const"], "outputs": ["y_1"]})"));
  CHECK(Text{text} == Contains(R"({"op": "Dropout", "inputs": ["y_1"], "outputs": ["dropout"]})"));
  CHECK(Text{text} == Contains(R"("inputs": ["dropout"], "outputs": ["x_1", "split"])"));
  CHECK(text.find("unread") == std::string::npos);
  CHECK(scratch.saved(scratch.load(text)) == text);
}

TEST_CASE("weights must lie in the model's folder, or in the one that it links into") {
  const Scratch scratch;
  const auto graph = [](const std::string& file) {
    return clean_but(R"("data": [0.5, "-inf"])", R"("file": ")" + file + '"');
  };
  const Tensor bias = Tensor::from_numbers(DType::F32, {2}, std::vector{1.0, 2.0});
  save_tensors({{"b", bias}}, scratch / "outer.safetensors");
  scratch.write("blobs/weights", scratch.read("outer.safetensors"));
  scratch.write("blobs/graph", graph("w.safetensors"));
  create_directory(scratch / "snapshot");
  create_symlink(scratch / "blobs/graph", scratch / "snapshot/model.json");
  create_symlink(scratch / "blobs/weights", scratch / "snapshot/w.safetensors");
  CHECK(load_model(scratch / "snapshot/model.json").graph.constants()[0]->tensor == bias);

  for (const std::string& file : {std::string("../outer.safetensors"), std::string("w.safetensors"),
                                  (scratch / "outer.safetensors").string()}) {
    CHECK(Text{scratch.refusal(graph(file), "snapshot/plain.json")} ==
          Contains("outside the model's folder"));
  }
  CHECK(Text{scratch.refusal(graph("absent.safetensors"))} == Contains("absent.safetensors"));
  save_tensors({{"b", Tensor::list({1, 2})}}, scratch / "other.safetensors");
  CHECK(Text{scratch.refusal(graph("other.safetensors"))} ==
        Contains("expected f32[2], but 'other.safetensors' has i64[2]"));
}

TEST_CASE("a graph carries the bodies that it uses, and they win over the shipped ones") {
  const Scratch scratch;
  const Model shipped = scratch.load(clean_but(R"("Elu")", R"("rw.Swish")"));
  CHECK(Text{scratch.saved(shipped)} == Contains("\"rw.Swish\": [\n      \"op rw.Swish(x"));

  std::string own = clean_but(R"("Elu")", R"("rw.Swish")");
  own.insert(
      1,
      R"x("bodies": {"rw.Swish": ["op rw.Swish(x, alpha = 1.0) =", "  Concat(x, x, axis = 1)"]},)x");
  for (const char* name : {"out.json", "out.onnx"}) {
    scratch.saved(scratch.load(own), name);
    CHECK(Text{list_nodes(load_model(scratch / name))} ==
          Contains("u: f32[n, 4] = rw.Swish(t, alpha = 2)"));
  }
}
