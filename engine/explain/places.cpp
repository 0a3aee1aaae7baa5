#include "engine/explain/places.h"

#include "engine/base/text.h"
#include "engine/graph/walk.h"
#include "engine/ops/dim_survey.h"
#include "engine/rewrite/apply/driver.h"

namespace rw::explain {
namespace {

Subgraph owner_of(const Graph* graph, const Model& model) {
  Subgraph owner;
  for_each_node(model.graph, [&](const Node& node) {
    for (const auto& [name, value] : node.attributes) {
      const auto* inner = std::get_if<Subgraph>(&value);
      if (inner && inner->get() == graph) owner = *inner;
    }
  });
  return owner;
}

}  // namespace

std::vector<Graph*> graphs_of(Model& model) {
  std::vector<Graph*> graphs{&model.graph};
  for_each_node(model.graph, [&](const Node& node) {
    std::ranges::copy(node.subgraphs(), std::back_inserter(graphs));
  });
  return graphs;
}

Place find_node(Model& model, const std::string& name) {
  std::optional<Place> by_result;
  std::vector<std::string> names;
  for (Graph* graph : graphs_of(model)) {
    for (Node* node : graph->sorted_nodes()) {
      if (node->name == name) return {graph, node, owner_of(graph, model)};
      names.push_back(node->name);
      for (const Value* result : node->outputs()) {
        if (result->name == name && !by_result) by_result = {graph, node, owner_of(graph, model)};
        names.push_back(result->name);
      }
    }
  }
  if (!by_result)
    fail("no node, and no result of one, is called '{}'{}", printable(name),
         suggestion(name, names));
  return *by_result;
}

void prepare_for_matching(Model& model, const Evaluator& evaluator) {
  rewrite::rewrite_model(model, {}, evaluator);
  infer_as_suggested(model);
}

}  // namespace rw::explain
