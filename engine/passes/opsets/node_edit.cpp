#include "engine/passes/opsets/node_edit.h"

namespace rw::passes {

void NodeEdit::set_input(size_t slot, Value* value) const {
  std::vector<Value*> inputs(node.inputs().begin(), node.inputs().end());
  inputs.resize(std::max(inputs.size(), slot + 1));
  inputs[slot] = value;
  graph.set_inputs(node, inputs);
}

Value* NodeEdit::add(OpName op, std::initializer_list<Value*> inputs, Attributes attributes) const {
  Node& added = *graph.add_node(op, inputs, std::move(attributes));
  added.position = node.position;
  return added.output();
}

void NodeEdit::become(OpName op, std::initializer_list<Value*> inputs,
                      Attributes attributes) const {
  node.op = op;
  node.attributes = std::move(attributes);
  graph.set_inputs(node, inputs);
}

}  // namespace rw::passes
