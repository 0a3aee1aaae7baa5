#include "tests/engine/ops/sketch.h"

namespace rw {
namespace {

std::string default_text(const Value* result, const char* name) {
  const Node& node = *result->producer();
  const auto found =
      attribute_or_default(node, *standard_ops().find(node.op)->find_attribute(name));
  return found ? to_string(*found) : "none";
}

TEST_CASE("signatures become schemas") {
  const Schema& pad = *standard_ops().find("Pad");
  CHECK(pad.inputs[2].arity == Formal::Arity::Optional);
  CHECK(pad.inputs[2].type_group == pad.inputs[0].type_group);
  CHECK(pad.inputs[3].axis_of == AxisOf::FirstInput);
  CHECK(pad.find_attribute("mode")->choices.size() == 4);
  CHECK(standard_ops().find("Unsqueeze")->inputs[1].axis_of == AxisOf::FirstOutput);
  CHECK(standard_ops().find("Cast")->find_attribute("to")->is_dtype);
  CHECK(standard_ops().find("Cast")->find_attribute("to")->required);
  CHECK(standard_ops().find("LeakyRelu")->find_attribute("alpha")->default_value ==
        Attribute(0.01F));
  CHECK(standard_ops().find("Gelu")->since_opset == 20);
  CHECK(standard_ops().find("Max")->commutative);
  CHECK_FALSE(standard_ops().find("Sub")->commutative);
  CHECK(standard_ops().find("Bernoulli")->random);
  CHECK(standard_ops().find("Frobnicate") == nullptr);
}

TEST_CASE("defaults follow from the inputs") {
  Sketch g;
  Value *x = g.input({1, 3, 8, 8}), *w = g.input({4, 3, 3, 2});
  CHECK(default_text(g("Transpose", {x}), "perm") == "[3, 2, 1, 0]");
  CHECK(default_text(g("Conv", {x, w}), "kernel_shape") == "[3, 2]");
  CHECK(default_text(g("Conv", {x, w}), "strides") == "[1, 1]");
  CHECK(default_text(g("Conv", {x, w}), "pads") == "[0, 0, 0, 0]");
  CHECK(default_text(g("Conv", {x, w}, {{"auto_pad", "SAME_UPPER"}}), "pads") == "none");
  CHECK(default_text(g.node("Split", {x}, {{"axis", 2}}, 4)->output(), "num_outputs") == "4");
  Value* q = g.input({1, 2, 5, 16});
  CHECK(default_text(g("Attention", {q, q, q}), "scale") == "0.25");
}

TEST_CASE("a node that breaks its schema is named, with what was expected") {
  Sketch g;
  Value *x = g.input({2, 3}), *n = g.input({2, 3}, DType::I64);
  CHECK(g.error("Add", {x}) == "Add of (f32[2, 3]): input 1 ('B') is missing");
  CHECK(g.error("Relu", {x, x}).ends_with("takes at most 1 input, not 2"));
  CHECK(g.error("Concat", {x, nullptr, x}, {{"axis", 0}}).ends_with("1 ('inputs') is missing"));
  CHECK(g.error("Relu", {x}, {}, 2).ends_with("has at most 1 result, not 2"));
  CHECK(g.error("TopK", {x, g.list({1})}).ends_with("must have 2 results, not 1"));
  CHECK(g.error("Softmax", {x}, {{"axes", 1}}).ends_with("'axes'; did you mean 'axis'?"));
  CHECK(g.error("Concat", {x}).ends_with("attribute 'axis' is missing"));
  CHECK(g.error("Softmax", {x}, {{"axis", 1.0F}}).find("must be an integer") != std::string::npos);
  CHECK(g.error("Cast", {x}, {{"to", 99}}).ends_with("is 99, which is no element type"));
  CHECK(g.error("Gelu", {x}, {{"approximate", "erf"}}).ends_with("one of none, tanh, not 'erf'"));
  CHECK(g.error("Sqrt", {n}).ends_with("must be one of f32, f16, f64, bf16, not i64"));
  CHECK(g.error("Add", {x, n}).ends_with("must be f32 like the one before it, not i64"));
  CHECK(g.error("Cast", {x}, {{"to", 7}, {"round_mode", "down"}}).empty());
}

TEST_CASE("a node that cannot run on its shapes is refused") {
  Sketch g;
  Value *x = g.input({2, 3}), *y = g.input({2, 4});
  CHECK(g.error("Add", {x, y}).ends_with("sizes 3 and 4 do not broadcast"));
  CHECK(g.error("MatMul", {x, y}).ends_with("the inner sizes differ: 3 and 2"));
  CHECK(g.error("Reshape", {x, g.list({4, -1})}).ends_with("cannot be reshaped to [4, -1]"));
  CHECK(g.error("Reshape", {x, g.list({-1, -1})}).ends_with("more than one -1"));
  CHECK(g.error("Transpose", {x}, {{"perm", Ints{0, 0}}}).ends_with("from 0 to 1 once"));
  CHECK(g.error("Softmax", {x}, {{"axis", 2}}).ends_with("axis 2 is out of range for rank 2"));
  CHECK(g.error("Squeeze", {x, g.list({0})}).ends_with("axis 0 does not have size 1"));
  CHECK(g.error("Gather", {g.list({1, 2}), g.scalar(2)}).ends_with("out of range for size 2"));
  CHECK(g.error("Expand", {x, g.list({-1, 3})}).ends_with("cannot be expanded to [-1, 3]"));
}

TEST_CASE("what is unknown stays unknown, whatever the file declares") {
  Sketch g;
  Value* loose = g.graph.add_input("", {DType::F32, std::nullopt});
  CHECK(type_text(g("Add", {loose, g.input({2})})) == "f32[...]");
  CHECK(type_text(g("Reshape", {loose, g.list({2, -1})})) == "f32[2, ?]");
  CHECK(type_text(g("Relu", {g("my.Op", {loose})})) == "?[...]");

  Value* x = g.input({named("batch"), 4});
  Value *foreign = g("my.Op", {x}), *known = g("Relu", {x});
  foreign->declared = known->declared =
      std::make_shared<Type>(Type{DType::F16, Shape{named("batch"), named("unk_1"), 7}});
  infer_model(g.model);
  CHECK(type_text(foreign) == "?[...]");
  CHECK(type_text(known) == "f32[batch, 4]");
}

}  // namespace
}  // namespace rw
