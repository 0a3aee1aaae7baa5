#include "engine/passes/inline.h"

#include <optional>

#include "engine/base/error.h"
#include "engine/ops/expand.h"

namespace rw::passes {
namespace {

void take_place_of(Graph& graph, Value& old, Value& fresh) {
  fresh.name = old.name;
  fresh.declared = old.declared;
  fresh.extra = old.extra;
  graph.redirect_uses(old, fresh);
  for (size_t i = 0; old.is_output(); ++i) {
    if (graph.outputs()[i].value == &old) graph.set_output(i, &fresh);
  }
}

void splice_body(Graph& graph, Node& node, const Graph& body) {
  std::vector<Value*> copies(body.value_id_limit());
  auto formal = body.inputs().begin();
  for (Value* input : node.inputs()) {
    if (input) copies[(*formal++)->id()] = input;
  }
  for (const Value* constant : body.constants()) {
    if (constant->is_read()) copies[constant->id()] = graph.add_constant(constant->tensor);
  }
  for (const Node* step : body.sorted_nodes()) {
    std::vector<Value*> inputs;
    for (const Value* input : step->inputs())
      inputs.push_back(input ? copies[input->id()] : nullptr);
    Node& copy = *graph.add_node(step->op, inputs, step->attributes, step->outputs().size());
    copy.position = node.position;
    for (const Value* result : step->outputs()) {
      copies[result->id()] = copy.output(result->index());
      copy_facts(*result, *copies[result->id()]);
    }
  }
  for (Value* result : node.outputs())
    take_place_of(graph, *result, *copies[body.outputs()[result->index()].value->id()]);
  copies[body.outputs()[0].value->id()]->producer()->name = node.name;
  graph.remove_node(node);
}

}  // namespace

size_t inline_bodies(const OpSet& ops, Graph& graph, FunctionRef<bool(const Node&)> is_chosen) {
  size_t count = 0;
  for (Node* node : graph.sorted_nodes()) {
    for (Graph* subgraph : node->subgraphs()) count += inline_bodies(ops, *subgraph, is_chosen);
    if (!is_chosen(*node)) continue;
    std::optional<Graph> body;
    try {
      body = expand_node(ops, *node);
    } catch (const Error&) {
      if (ops.has_own_body(*node)) throw;
      continue;
    }
    splice_body(graph, *node, *body);
    ++count;
  }
  return count;
}

}  // namespace rw::passes
