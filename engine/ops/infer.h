#pragma once

#include <map>
#include <string>

#include "engine/ops/model.h"

namespace rw {

/// Checks the node against its schema (arity, attributes, element types, shapes), and sets the
/// type and elements of each result. Subgraphs are inferred too. An unknown op's results get
/// their declared types. Throws an Error that names the node.
void infer_node(const OpSet& ops, Node& node);

/// `infer_node` on each node in order. The inputs and captures keep the types that they have.
void infer_graph(const OpSet& ops, Graph& graph);

/// Gives the input dims their bounds, and infers the graph. A dim named in `model.assumptions` has
/// those bounds. Any other is at least 1, unless it is only concatenated, and at most what
/// broadcasting proves. Returns the bounds of every symbolic input dim.
std::map<std::string, Bounds> infer_model(Model& model);

}  // namespace rw
