#pragma once

// Turns a graph into a schedule.

#include "runtime/compile/context.h"
#include "runtime/compile/schedule.h"

namespace rw::runtime {

/// The schedule of a model's inferred graph, which must outlive it. Constants are folded in the
/// graph itself. Throws an Error that names any op that cannot run.
Schedule compile_model_graph(CompileContext& context, Graph& graph);

/// The schedule of a node's body. It has an input for each present input of the node.
Schedule compile_body(CompileContext& context, const Node& node, const Node& origin);

}  // namespace rw::runtime
