#pragma once

// Converts nodes to an older opset, for export.

#include "engine/ops/schema.h"

namespace rw::passes {

/// Turns an inferred node of a standard op that `opset` has into the form that it has there.
/// Returns `opset`, or else a later one if the node cannot be written in it.
int64_t downgrade_node(Graph& graph, Node& node, const Schema& schema, int64_t opset);

/// The first opset in which the op can be written.
int64_t first_usable_opset(const Schema& schema);

}  // namespace rw::passes
