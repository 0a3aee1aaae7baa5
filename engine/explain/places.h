#pragma once

// The graphs of a model, and its nodes by name.

#include "engine/ops/evaluator.h"
#include "engine/ops/model.h"

namespace rw::explain {

/// The main graph, then those inside it.
std::vector<Graph*> graphs_of(Model& model);

struct Place {
  Graph* graph;
  Node* node;
  /// Keeps a subgraph alive, which a clean-up may drop from the model.
  Subgraph owner;
};

/// The node of this name, or else the one that gives the value of this name. Throws if there is
/// none, and suggests a near name.
Place find_node(Model& model, const std::string& name);

/// Leaves the model as a rule finds it: cleaned up, and with what may be assumed of its dims.
void prepare_for_matching(Model& model, const Evaluator& evaluator);

}  // namespace rw::explain
