#include "engine/passes/weight_inputs.h"

#include <set>
#include <utility>

#include "engine/graph/walk.h"
#include "engine/ops/infer.h"

namespace rw::passes {

void constants_to_inputs(Model& model, const std::vector<Value*>& constants) {
  Graph& graph = model.graph;
  for (Value* constant : constants) {
    Value* input = graph.add_input(std::exchange(constant->name, ""), constant->type);
    input->tensor = constant->tensor;
    graph.redirect_uses(*constant, *input);
    for (size_t i = 0; constant->is_output(); ++i) {
      if (graph.outputs()[i].value == constant) graph.set_output(i, input);
    }
  }
  infer_model(model);
}

void inputs_to_constants(Model& model, const std::vector<std::string>& names) {
  const std::set<std::string> chosen(names.begin(), names.end());
  const Graph old = std::exchange(model.graph, {});
  Graph& graph = model.graph;
  graph.name = old.name;
  graph.extra = old.extra;
  graph.assumptions = old.assumptions;
  const std::vector<Value*> outputs = copy_into(graph, old, [&](const Value& input) {
    if (chosen.contains(input.name)) return graph.add_constant(input.tensor, input.name);
    Value* copy = graph.add_input(input.name, input.type);
    copy->tensor = input.tensor;
    copy->declared = input.declared;
    copy->extra = input.extra;
    return copy;
  });
  uint32_t next = 0;
  for (const Node* node : old.sorted_nodes()) {
    const Node& copy = graph.node_at(next++);
    for (const Value* result : node->outputs()) copy.output(result->index())->name = result->name;
  }
  for (size_t i = 0; i < outputs.size(); ++i)
    graph.add_output(outputs[i], old.outputs()[i].declared, old.outputs()[i].extra);
  infer_model(model);
}

}  // namespace rw::passes
