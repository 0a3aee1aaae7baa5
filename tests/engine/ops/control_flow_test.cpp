#include "tests/engine/ops/sketch.h"

namespace rw {
namespace {

Value* body_op(Graph& body, OpName op, const std::vector<Value*>& inputs, Attributes with = {}) {
  return body.add_node(op, inputs, std::move(with))->output();
}

/// Applies `op` to the first capture, with `axes` as a second input if there are any.
Subgraph branch_of(OpName op, const Ints& axes = {}) {
  auto body = std::make_shared<Graph>();
  Value* second = axes.empty() ? nullptr : body->add_constant(Tensor::list(axes));
  body->add_output(body_op(*body, op, {body->add_capture(0), second}));
  return body;
}

Node* with_capture(Sketch& g, Node* node, Value* capture) {
  g.graph.set_captures(*node, std::vector{capture});
  infer_node(g.model.ops, *node);
  return node;
}

Value* choose(Sketch& g, Value* condition, Value* x, Subgraph then, Subgraph otherwise) {
  const Attributes branches{{"then_branch", std::move(then)},
                            {"else_branch", std::move(otherwise)}};
  return with_capture(g, g.graph.add_node("If", std::vector{condition}, branches), x)->output();
}

TEST_CASE("If keeps what its branches share") {
  Sketch g;
  Value *x = g.input({named("n"), 4}), *flag = g.input({}, DType::Bool);
  CHECK(type_text(choose(g, flag, x, branch_of("Relu"), branch_of("ReduceSum", {1}))) ==
        "f32[n, ?]");
  CHECK(type_text(choose(g, flag, x, branch_of("Relu"), branch_of("Unsqueeze", {1}))) ==
        "f32[...]");
  CHECK_THROWS_AS(choose(g, flag, x, branch_of("Relu"), branch_of("Shape")), Error);
}

TEST_CASE("a branch that is never taken need not suit the shapes") {
  Sketch g;
  Value* x = g.input({named("n"), 4});
  Value* unit = g("Equal", {g.size(x, 1), g.scalar(1)});
  CHECK(type_text(choose(g, unit, x, branch_of("Squeeze", {1}), branch_of("Relu"))) == "f32[n, 4]");
}

TEST_CASE("Loop gives up the sizes that change between iterations") {
  auto body = std::make_shared<Graph>();
  body->add_input("i", {});
  body->add_output(body->add_input("go", {}));
  Value *grown = body->add_input("grown", {}), *behind = body->add_input("behind", {});
  Value* row = body->add_capture(0);
  body->add_output(body_op(*body, "Concat", {grown, row}, {{"axis", 0}}));
  body->add_output(grown);  // So `behind` changes only from the second iteration on.
  body->add_output(body_op(*body, "Relu", {row}));

  Sketch g;
  Value* x = g.input({1, named("n")});
  const std::vector<Value*> inputs{g.scalar(5), nullptr, x, x};
  const Node* loop = with_capture(g, g.graph.add_node("Loop", inputs, {{"body", body}}, 3), x);
  CHECK(type_text(behind) == "f32[?, n]");
  CHECK(type_text(loop->output(0)) == "f32[?, n]");
  CHECK(loop->output(0)->type != grown->type);
  CHECK(type_text(loop->output(2)) == "f32[5, 1, n]");
}

TEST_CASE("Scan stacks what its body gives") {
  auto body = std::make_shared<Graph>();
  Value *total = body->add_input("total", {}), *row = body->add_input("row", {});
  body->add_output(body_op(*body, "Add", {total, row}));
  body->add_output(body_op(*body, "Neg", {row}));
  Sketch g;
  const Node* scan =
      g.node("Scan", {g.input({4}), g.input({named("n"), 4})},
             {{"body", body}, {"num_scan_inputs", 1}, {"scan_output_axes", Ints{1}}}, 2);
  CHECK(type_text(scan->output(0)) == "f32[4]");
  CHECK(type_text(scan->output(1)) == "f32[4, n]");
}

}  // namespace
}  // namespace rw
