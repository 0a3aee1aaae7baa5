#include "engine/graph/walk.h"

namespace rw {

void for_each_node(const Graph& graph, FunctionRef<void(Node&)> visit) {
  for (uint32_t id = 0, limit = graph.node_id_limit(); id < limit; ++id) {
    Node& node = graph.node_at(id);
    if (node.is_removed()) continue;
    visit(node);
    for (const Graph* subgraph : node.subgraphs()) for_each_node(*subgraph, visit);
  }
}

}  // namespace rw
