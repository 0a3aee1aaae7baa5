#pragma once

// Inlines bodies.

#include <absl/functional/function_ref.h>

#include "engine/ops/op_set.h"

namespace rw::passes {

/// Puts a copy of `body`, from `expand_node`, in the place of the node, and gives its results.
std::vector<Value*> splice_body(Graph& graph, Node& node, const Graph& body);

/// Replaces the chosen nodes of an inferred graph, and of its subgraphs, by one step of their
/// bodies, and counts them. A standard op stays if its body asks for a type that is not known.
size_t inline_bodies(const OpSet& ops, Graph& graph,
                     absl::FunctionRef<bool(const Node&)> is_chosen);

}  // namespace rw::passes
