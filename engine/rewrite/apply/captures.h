#pragma once

#include "engine/graph/graph.h"

// The boundary between a graph and the subgraphs of one of its nodes, which rules never cross.
namespace rw::rewrite {

/// Tells the subgraph which outer values have become constants, or one and the same.
void refresh_captures(const Node& node, Graph& subgraph);

/// Lets go of the outer values that no subgraph reads any more. True if there were some.
bool release_unread_captures(Graph& graph, Node& node);

}  // namespace rw::rewrite
