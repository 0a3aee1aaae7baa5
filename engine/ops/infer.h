#pragma once

// Shape and type inference for nodes and graphs.

#include <map>
#include <string>

#include "engine/ops/model.h"

namespace rw {

/// Checks the node against its schema (arity, attributes, element types, shapes), and sets the
/// type and elements of each result. Subgraphs are inferred too. An unknown op's results get
/// none, whatever the file declares. Throws an Error that names the node.
void infer_node(const OpSet& ops, Node& node);

/// `infer_node` on each node in order. The inputs and captures keep the types that they have.
void infer_graph(const OpSet& ops, Graph& graph);

/// Gives a subgraph's captures the facts of the values that they stand for, under `assumptions`.
void type_captures(const Node& holder, Graph& subgraph, const DimAssumptions& assumptions);

/// Gives the inputs their symbols, and infers the graph. Nothing is taken for granted but the
/// graph's assumptions, and the bounds outside which a node fails. Returns each symbol's bounds.
std::map<std::string, Bounds> infer_model(Model& model);

}  // namespace rw
