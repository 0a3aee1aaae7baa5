#include "engine/graph/walk.h"

namespace rw {

void for_each_node(const Graph& graph, absl::FunctionRef<void(Node&)> visit) {
  for (uint32_t id = 0, limit = graph.node_id_limit(); id < limit; ++id) {
    Node& node = graph.node_at(id);
    if (node.is_removed()) continue;
    visit(node);
    for (const Graph* subgraph : node.subgraphs()) for_each_node(*subgraph, visit);
  }
}

std::vector<Value*> copy_into(Graph& graph, const Graph& source,
                              absl::FunctionRef<Value*(const Value&)> outer) {
  std::vector<Value*> copies(source.value_id_limit());
  const auto copies_of = [&](std::span<Value* const> values) {
    std::vector<Value*> mapped;
    for (const Value* value : values) mapped.push_back(value ? copies[value->id()] : nullptr);
    return mapped;
  };
  for (const std::vector<Value*>* parameters : {&source.inputs(), &source.captures()}) {
    for (const Value* parameter : *parameters) copies[parameter->id()] = outer(*parameter);
  }
  for (const Value* constant : source.constants()) {
    if (constant->is_read())
      copies[constant->id()] = graph.add_constant(constant->tensor, constant->name);
  }
  for (const Node* node : source.sorted_nodes()) {
    Node& copy = *graph.add_node(node->op, copies_of(node->inputs()),
                                 clone_attributes(node->attributes), node->outputs().size());
    graph.set_captures(copy, copies_of(node->captures()));
    copy.name = node->name;
    copy.notes = node->notes;
    copy.extra = node->extra;
    for (const Value* result : node->outputs()) {
      Value& value = *(copies[result->id()] = copy.output(result->index()));
      copy_facts(*result, value);
      value.declared = result->declared;
      value.extra = result->extra;
    }
  }
  std::vector<Value*> outputs;
  for (const GraphOutput& output : source.outputs()) outputs.push_back(copies[output.value->id()]);
  return outputs;
}

}  // namespace rw
