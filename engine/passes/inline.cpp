#include "engine/passes/inline.h"

#include <ranges>

#include "engine/base/error.h"
#include "engine/graph/walk.h"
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

}  // namespace

std::vector<Value*> splice_body(Graph& graph, Node& node, const Graph& body) {
  const uint32_t first = graph.node_id_limit();
  auto inputs = node.inputs() | std::views::filter(std::identity());
  auto next = inputs.begin();
  std::vector<Value*> results = copy_into(graph, body, [&](const Value&) { return *next++; });
  for (uint32_t id = first; id < graph.node_id_limit(); ++id) {
    graph.node_at(id).position = node.position;
    inherit_identity(graph.node_at(id), node);
  }
  for (Value* result : node.outputs()) take_place_of(graph, *result, *results[result->index()]);
  results[0]->producer()->name = node.name;
  graph.remove_node(node);
  return results;
}

size_t inline_bodies(const OpSet& ops, Graph& graph,
                     absl::FunctionRef<bool(const Node&)> is_chosen) {
  size_t count = 0;
  for (Node* node : graph.sorted_nodes()) {
    for (Graph* subgraph : node->subgraphs()) count += inline_bodies(ops, *subgraph, is_chosen);
    if (!is_chosen(*node) || ops.is_unknown(*node)) continue;
    const Refusable<Graph> body = try_expand_node(ops, *node);
    if (!body && ops.has_own_body(*node)) throw Error(body.refusal().reason);
    if (!body) continue;
    splice_body(graph, *node, *body);
    ++count;
  }
  return count;
}

}  // namespace rw::passes
