#pragma once

#include "engine/base/function_ref.h"
#include "engine/graph/graph.h"

namespace rw {

/// Calls `visit` on each live node of the graph and of its subgraphs, in order of creation.
void for_each_node(const Graph& graph, FunctionRef<void(Node&)> visit);

}  // namespace rw
