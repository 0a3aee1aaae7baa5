#pragma once

// Visits and copies whole graphs.

#include <absl/functional/function_ref.h>

#include "engine/graph/graph.h"

namespace rw {

/// Calls `visit` on each live node of the graph and of its subgraphs, in order of creation.
void for_each_node(const Graph& graph, absl::FunctionRef<void(Node&)> visit);

/// Copies the constants and nodes of `source`, with their facts, into `graph`. `outer` gives what
/// stands there for each input and capture. Returns the copies of the outputs.
std::vector<Value*> copy_into(Graph& graph, const Graph& source,
                              absl::FunctionRef<Value*(const Value&)> outer);

}  // namespace rw
