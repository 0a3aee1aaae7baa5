#include <google/protobuf/text_format.h>
#include <onnx/onnx_pb.h>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/io/shared/formats.h"
#include "engine/lang/load/definitions.h"
#include "engine/ops/infer.h"
#include "tests/engine/io/scratch.h"

using namespace rw;
using namespace rw::testing;
using doctest::Contains;

namespace {

std::string onnx_value(const std::string& name, const std::vector<int>& sizes) {
  const auto dim = [](int size) { return fmt::format("dim {{ dim_value: {} }}", size); };
  return fmt::format("{{ name: '{}' type {{ tensor_type {{ elem_type: 1 shape {{ {} }} }} }} }}",
                     name, join(sizes, " ", dim));
}

/// A model from `x: f32[2, 4, 6]` to `y`, from protobuf's text form.
std::string onnx_bytes(int opset, const std::string& graph,
                       const std::string& more = "ir_version: 8") {
  onnx::ModelProto proto;
  REQUIRE(google::protobuf::TextFormat::ParseFromString(
      fmt::format(
          "opset_import {{ version: {} }} graph {{ input {} output {{ name: 'y' }} {} }} {}", opset,
          onnx_value("x", {2, 4, 6}), graph, more),
      &proto));
  return proto.SerializeAsString();
}

std::string onnx_node(const std::string& op, const std::string& more = "") {
  return fmt::format("node {{ op_type: '{}' input: 'x' output: 'y' {} }}", op, more);
}

/// The nodes of a graph as it was written, such as "Split(2, axis, split)" for two inputs.
template <class Proto>
std::string written_nodes(const Proto& graph) {
  return join(graph.node(), " ", [](const onnx::NodeProto& node) {
    std::string text = fmt::format("{}({}", node.op_type(), node.input_size());
    for (const auto& attribute : node.attribute()) text += ", " + attribute.name();
    return text + ")";
  });
}

onnx::ModelProto exported(const Scratch& scratch, const Model& model) {
  onnx::ModelProto proto;
  REQUIRE(proto.ParseFromString(scratch.saved(model, "out.onnx")));
  return proto;
}

/// Nodes from `x: f32[2, 4, 6]` and `k: i64[1]` to `y`, with `one = [1]`.
Model model_for_opset(const Scratch& scratch, int opset, const std::string& nodes) {
  return scratch.load(fmt::format(
      R"({{"opsets": {{"ai.onnx": {}}}, "outputs": ["y"], "nodes": [{}],
      "constants": {{"one": {{"dtype": "i64", "data": [1]}}, "pads": {{"dtype": "i64", "data": [1, 2]}}}},
      "inputs": [{{"name": "x", "dtype": "f32", "shape": [2, 4, 6]}}, {{"name": "k", "dtype": "i64", "shape": [1]}}]}})",
      opset, nodes));
}

}  // namespace

TEST_CASE("import gives old ops their opset 23 form") {
  const Scratch scratch;
  const auto imported = [&](int opset, const std::string& graph) {
    return list_nodes(scratch.load(onnx_bytes(opset, graph), "in.onnx"));
  };
  CHECK(imported(17, onnx_node("ReduceMean", "attribute { name: 'axes' type: INTS ints: -1 }")) ==
        "y: f32[2, 4, 1] = ReduceMean(x, [-1])\n");
  CHECK(imported(11, onnx_node("Softmax", "attribute { name: 'axis' type: INT i: 2 }")) ==
        "y: f32[2, 4, 6] = Softmax(x, axis = -1)\n");
  CHECK(imported(11, onnx_node("Softmax")) ==
        "flatten: f32[2, 24] = Flatten(x, axis = 1)\n"
        "softmax: f32[2, 24] = Softmax(flatten, axis = -1)\n"
        "shape: i64[3] = Shape(x)\n"
        "y: f32[2, 4, 6] = Reshape(softmax, shape)\n");
  CHECK(imported(13, onnx_node("Split", "output: 'z'")) ==
        "y: f32[1, 4, 6], z: f32[1, 4, 6] = Split(x, num_outputs = 2)\n");
  CHECK(imported(11, onnx_node("Dropout", "attribute { name: 'ratio' type: FLOAT f: 0.25 }")) ==
        "y: f32[2, 4, 6] = Dropout(x, 0.25)\n");
  CHECK(imported(6, onnx_node("Clip", "attribute { name: 'max' type: FLOAT f: 6 }")) ==
        "y: f32[2, 4, 6] = Clip(x, none, 6)\n");
  CHECK(imported(13,
                 "node { op_type: 'Constant' output: 'c' attribute { name: 'value_float' type: "
                 "FLOAT f: 3 } }" +
                     onnx_node("Mul", "input: 'c'")) == "y: f32[2, 4, 6] = Mul(x, 3)\n");
}

TEST_CASE("an old op with no opset 23 form comes back as it was") {
  const Scratch scratch;
  const Model model =
      scratch.load(onnx_bytes(6, onnx_node("Add",
                                           "input: 'x' attribute { name: 'axis' type: INT i: 0 } "
                                           "attribute { name: 'broadcast' type: INT i: 1 }")),
                   "in.onnx");
  CHECK(model.graph.node_at(0).op == "ai.onnx.Add");
  const onnx::ModelProto back = exported(scratch, scratch.load(scratch.saved(model)));
  CHECK(written_nodes(back.graph()) == "Add(2, axis, broadcast)");
  CHECK(back.graph().node(0).domain().empty());
  CHECK(back.opset_import(0).version() == 6);
}

TEST_CASE("what import takes can be saved as JSON and read again") {
  const Scratch scratch;
  const Model untyped = scratch.load(
      onnx_bytes(17, "input { name: 'u' doc_string: 'no type' }" + onnx_node("Relu")), "in.onnx");
  CHECK(scratch.saved(scratch.load(scratch.saved(untyped))) == scratch.saved(untyped));
  CHECK(Text{scratch.refusal(onnx_bytes(17, onnx_node("Relu.")), "in.onnx")} ==
        Contains("an op's name cannot end in a dot"));
}

TEST_CASE("a tool's note on a standard op is only carried") {
  const Scratch scratch;
  const Model model = scratch.load(
      onnx_bytes(17, onnx_node("Relu", "attribute { name: '__id' type: INT i: 3 }")), "in.onnx");
  CHECK(model.graph.node_at(0).attributes.empty());
  CHECK(written_nodes(exported(scratch, model).graph()) == "Relu(1, __id)");
}

TEST_CASE("export writes the model's own opset, and raises it only where it must") {
  const Scratch scratch;
  const auto written = [&](int opset, const std::string& op, const std::string& rest) {
    const std::string node =
        fmt::format(R"({{"op": "{}", "outputs": ["y"], "inputs": {}}})", op, rest);
    const onnx::ModelProto proto = exported(scratch, model_for_opset(scratch, opset, node));
    return fmt::format("{}: {}", proto.opset_import(0).version(), written_nodes(proto.graph()));
  };
  CHECK(written(12, "Unsqueeze", R"(["x", "one"])") == "12: Unsqueeze(1, axes)");
  CHECK(written(12, "Unsqueeze", R"(["x", "k"])") == "13: Unsqueeze(2)");
  CHECK(written(17, "ReduceSum", R"(["x", "one"])") == "17: ReduceSum(2)");
  CHECK(written(17, "ReduceMax", R"(["x", "one"])") == "17: ReduceMax(1, axes)");
  CHECK(written(14, "Shape", R"(["x"], "attrs": {"start": 1})") == "14: Shape(1) Slice(3)");
  CHECK(written(11, "Softmax", R"(["x"], "attrs": {"axis": 0})") ==
        "11: Transpose(1, perm) Softmax(1, axis) Transpose(1, perm)");
  CHECK(written(11, "Min", R"(["k", "one"])") == "11: Less(2) Where(3)");
  CHECK(written(13, "Pad", R"(["x", "pads", "", "one"])") == "13: Pad(2)");
  CHECK(written(13, "Reshape", R"(["x", "k"], "attrs": {"allowzero": 1})") ==
        "14: Reshape(2, allowzero)");
  CHECK(written(13, "Reshape", R"(["k", "one"], "attrs": {"allowzero": 1})") == "13: Reshape(2)");
  CHECK(written(13, "Cast", R"(["x"], "attrs": {"to": "f16", "saturate": 1})") ==
        "13: Cast(1, to)");
  CHECK(written(13, "Relu", R"(["k"])") == "14: Relu(1)");
}

TEST_CASE("Resize's withdrawn transformation is imported, and written only where it is valid") {
  const Scratch scratch;
  const auto text = [](const char* name, const char* value) {
    return fmt::format("attribute {{ name: '{}' type: STRING s: '{}' }}", name, value);
  };
  const auto imported = [&](const char* rounding) {
    const std::string resize =
        onnx_node("Resize", "input: '' input: 's' " + text("nearest_mode", rounding) +
                                text("coordinate_transformation_mode", "tf_half_pixel_for_nn"));
    return scratch.load(
        onnx_bytes(11,
                   "initializer { name: 's' data_type: 1 dims: 3 float_data: [1, 2, 2] }" + resize),
        "in.onnx");
  };
  const auto written = [&](Model model, int64_t opset) {
    model.opsets["ai.onnx"] = opset;
    return Text{list_nodes(scratch.load(scratch.saved(model, "out.onnx"), "in.onnx"))};
  };
  CHECK(written(imported("floor"), 11) == Contains("y: f32[2, 8, 12] = Resize("));
  CHECK(written(imported("floor"), 11) == Contains("tf_half_pixel_for_nn"));
  CHECK(written(imported("floor"), 13) ==
        Contains(R"("half_pixel", nearest_mode = "round_prefer_ceil")"));
  CHECK(Text{error_of([&] { written(imported("ceil"), 13); })} ==
        Contains("has no form in opset 13"));
}

TEST_CASE("what an opset lacks is written as functions, which import turns back") {
  const Scratch scratch;
  const Model model = model_for_opset(scratch, 14, R"(
      {"op": "Gelu", "inputs": ["x"], "outputs": ["a"]},
      {"op": "Gelu", "inputs": ["a"], "outputs": ["b"]},
      {"op": "Gelu", "inputs": ["b"], "outputs": ["c"], "attrs": {"approximate": "tanh"}},
      {"op": "Add", "inputs": ["c", "x"], "outputs": ["d"], "attrs": {"rw.activation": "Relu"}},
      {"op": "Transpose", "inputs": ["d"], "outputs": ["e"], "attrs": {"perm": [0, 2, 1]}},
      {"op": "rw.Attention", "inputs": ["d", "d", "d", "", "", "x4"], "outputs": ["y", "unread"]},
      {"op": "MatMul", "inputs": ["x", "e"], "outputs": ["x3"]},
      {"op": "Unsqueeze", "inputs": ["x3", "one"], "outputs": ["x4"]})");
  onnx::ModelProto proto = exported(scratch, model);
  CHECK(proto.opset_import(0).version() == 14);
  CHECK(written_nodes(proto.graph()) ==
        "Gelu(1) Gelu(1) Gelu_1(1) Add(2) Transpose(1, perm) MatMul(2) Unsqueeze(2) Attention(4)");
  CHECK(written_nodes(proto.functions(2)) == "Add(2) Relu(1)");
  const Model back = load_model(scratch / "out.onnx");
  CHECK(list_nodes(back) == list_nodes(model));
  CHECK(scratch.saved(back, "again.onnx") == scratch.read("out.onnx"));

  SUBCASE("unless somebody has edited one") {
    proto.mutable_functions(2)->mutable_node(1)->set_op_type("Abs");
    const std::string nodes = list_nodes(scratch.load(proto.SerializeAsString(), "edited.onnx"));
    CHECK(Text{nodes} == Contains("d: f32[2, 4, 6] = Abs("));
    CHECK(nodes.find("rw.") == std::string::npos);
  }
}

TEST_CASE("like nodes get functions of their own if their body looks at their weights") {
  for (const char* test : {"is_filled(w, 0)", "fill_of(w) == 0", "max(w) == 0"}) {
    INFO(test);
    const Scratch scratch;
    Model model{.ops = lang::shipped_ops()};
    lang::define_ops(model.ops,
                     fmt::format("op my.Shift(x, w) = if {} then Relu(x) else Add(x, w)", test),
                     "shift.rw");
    Value* x = model.graph.add_input("x", {DType::F32, Shape{300}});
    for (const double fill : {0.0, 1.0, 0.0}) {
      Value* w =
          model.graph.add_constant(Tensor::from_numbers(DType::F32, {300}, std::vector(300, fill)));
      x = model.graph.add_node("my.Shift", std::array{x, w})->output();
    }
    model.graph.add_output(x);
    infer_model(model);
    const onnx::ModelProto proto = exported(scratch, model);
    CHECK(written_nodes(proto.graph()) == "Shift(2) Shift_1(2) Shift(2)");
    CHECK(written_nodes(proto.functions(0)) == "Relu(1)");
    CHECK(written_nodes(proto.functions(1)) == "Add(2)");
  }
}

TEST_CASE("local functions are inlined, with their attribute references") {
  const Scratch scratch;
  const std::string call =
      "node { op_type: 'F' domain: 'my' input: 'x' output: ['y', 'same'] "
      "attribute { name: 'slope' type: FLOAT f: 0.5 } }";
  const auto function = [](const std::string& second) {
    return "ir_version: 8 functions { name: 'F' domain: 'my' input: 'in' output: ['out', 'in'] "
           "node { op_type: 'Elu' input: 'in' output: 'x' attribute { name: 'alpha' ref_attr_name: "
           "'slope' } } "
           "node { " +
           second +
           " input: 'x' output: 'out' attribute { name: 'alpha' ref_attr_name: 'absent' } } }";
  };
  CHECK(list_nodes(scratch.load(onnx_bytes(18, call, function("op_type: 'Selu'")), "in.onnx")) ==
        "F/x: f32[2, 4, 6] = Elu(x, alpha = 0.5)\n"
        "y: f32[2, 4, 6] = Selu(F/x)\n"
        "same: f32[2, 4, 6] = Identity(x)\n");
  CHECK(Text{scratch.refusal(onnx_bytes(18, call, function("op_type: 'F' domain: 'my'")),
                             "in.onnx")} == Contains("functions call themselves"));
}

TEST_CASE("an initializer that is an input is its default, but for old files that listed all") {
  const Scratch scratch;
  const std::string graph = "input " + onnx_value("w", {1}) +
                            "initializer { name: 'w' data_type: 1 dims: 1 float_data: 2 }" +
                            onnx_node("Mul", "input: 'w'");
  const Model modern = scratch.load(onnx_bytes(11, graph), "in.onnx");
  CHECK(!modern.graph.node_at(0).input(1)->is_constant);
  CHECK(exported(scratch, modern).graph().input_size() == 2);
  const Model old = scratch.load(onnx_bytes(8, graph, "ir_version: 3"), "in.onnx");
  CHECK(old.graph.node_at(0).input(1)->is_constant);
  CHECK(exported(scratch, old).ir_version() >= 4);
}

TEST_CASE("a sparse initializer becomes dense") {
  const Scratch scratch;
  const auto model = [](int index) {
    return onnx_bytes(
        13, fmt::format(
                "sparse_initializer {{ values {{ name: 'w' data_type: 1 dims: 1 float_data: 7 }} "
                "indices {{ data_type: 7 dims: 1 int64_data: {} }} dims: 6 }} {}",
                index, onnx_node("Add", "input: 'w'")));
  };
  CHECK(list_nodes(scratch.load(model(4), "in.onnx")) ==
        "y: f32[2, 4, 6] = Add(x, [0, 0, 0, 0, 7, 0])\n");
  CHECK(Text{scratch.refusal(model(6), "in.onnx")} == Contains("index 6 is out of range"));
}

TEST_CASE("fields that our schema lacks, and types that we lack, survive the trip through JSON") {
  const Scratch scratch;
  onnx::ModelProto proto;
  REQUIRE(proto.ParseFromString(onnx_bytes(
      18,
      "name: 'g' input { name: 's' type { sequence_type { elem_type { tensor_type { elem_type: 1 } "
      "} } } } "
      "input { name: 'i' type { denotation: 'IMAGE' tensor_type { elem_type: 1 shape { dim {} dim "
      "{ dim_param: '?' } } } } } "
      "initializer { name: 'w' data_type: 2 dims: 1 raw_data: 'a' doc_string: 'weights' }" +
          onnx_node(
              "a.b",
              "domain: 'my' input: 'w' attribute { name: 'n' type: INT i: 1 doc_string: 'why' } "
              "attribute { name: 't' type: TYPE_PROTO tp { tensor_type { elem_type: 7 } } } "
              "attribute { name: 'z' type: GRAPHS graphs { name: 'h' node { op_type: 'Neg' input: "
              "'x' output: 'r' } "
              "output " +
                  onnx_value("r", {2, 4, 6}) + "} }"),
      "ir_version: 8 producer_name: 'me' opset_import { domain: 'my' version: 3 }")));
  proto.mutable_opset_import(0)->set_domain("");
  onnx::GraphProto& graph = *proto.mutable_graph();
  for (auto* fields : {proto.mutable_unknown_fields(), graph.mutable_unknown_fields(),
                       graph.mutable_node(0)->mutable_unknown_fields(),
                       graph.mutable_input(0)->mutable_unknown_fields(),
                       graph.mutable_output(0)->mutable_unknown_fields(),
                       graph.mutable_initializer(0)->mutable_unknown_fields()}) {
    fields->AddLengthDelimited(77, "from the future");
  }
  const Model model =
      scratch.load(scratch.saved(scratch.load(proto.SerializeAsString(), "in.onnx")));
  CHECK(exported(scratch, model).DebugString() == proto.DebugString());
}

TEST_CASE("ONNX's own JSON form is read") {
  const Model model =
      Scratch().load(R"({"irVersion": "8", "opsetImport": [{"version": "17"}], "graph": {
    "node": [{"input": ["x", "b"], "output": ["y"], "op_type": "Add", "metadata_props": [{"key": "k", "value": "v"}]}],
    "initializer": [{"name": "b", "dims": ["1"], "data_type": 1, "raw_data": "AAAAPw=="}],
    "input": [{"name": "x", "type": {"tensor_type": {"elem_type": 1, "shape": {"dim": [{"dim_param": "n"}]}}}}],
    "output": [{"name": "y"}]}})");
  CHECK(list_nodes(model) == "y: f32[n] = Add(x, [0.5])\n");
  CHECK(Text{Scratch().saved(model)} == Contains(R"("metadata": {"k": "v"})"));
}

TEST_CASE("large weights are never copied on loading, and become external data past the limit") {
  const Scratch scratch;
  Model model = model_with_weights(1000, 3);
  const Tensor weights = model.graph.constants()[0]->tensor;
  int deferred = 0;
  for (const char* name : {"a", "ab", "abc", "abcd"}) {  // each shifts the data by a byte
    model.graph.name = name;
    save_model(model, scratch / "inline.onnx");
    const Tensor loaded = load_model(scratch / "inline.onnx").graph.constants()[0]->tensor;
    deferred += loaded.is_deferred();
    CHECK(loaded == weights);
  }
  CHECK(deferred == 3);

  io::write_onnx(model, scratch / "split.onnx", 2000);
  const std::string data = scratch.names().at(1);
  CHECK(data.ends_with(".data"));
  CHECK(scratch.read("split.onnx").size() < 500);
  CHECK(load_model(scratch / "split.onnx").graph.constants()[0]->tensor == weights);
  scratch.write(data, "short");
  CHECK(Text{error_of([&] { load_model(scratch / "split.onnx"); })} == Contains("cut short"));
}

TEST_CASE("every cut of an ONNX file is refused by name, or is still a model") {
  const Scratch scratch;
  const std::string whole = scratch.saved(model_with_weights(300, 1), "whole.onnx");
  const size_t opsets_start = whole.size() - 6;
  for (size_t size = 0; size < opsets_start; size += 7) {
    CHECK(scratch.refusal(whole.substr(0, size), "cut.onnx").starts_with("cut.onnx: "));
  }
}
