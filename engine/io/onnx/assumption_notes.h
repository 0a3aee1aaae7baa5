#pragma once

// A graph's assumptions as ONNX metadata: the model's for its own graph, and a subgraph's for
// itself.

#include <string>
#include <utility>
#include <vector>

#include "engine/graph/graph.h"

namespace rw::io {

using Notes = std::vector<std::pair<std::string, std::string>>;

Notes assumption_notes(const Graph& graph);
/// Moves the notes that are assumptions to the graph, which has its inputs. Throws for a damaged
/// one.
void take_assumption_notes(Notes& notes, Graph& graph);

/// As serialised fields of a GraphProto, which our schema may be too old to have.
std::string subgraph_assumption_fields(const Graph& subgraph);
/// From the subgraph's carried fields.
void take_subgraph_assumptions(Graph& subgraph);

}  // namespace rw::io
