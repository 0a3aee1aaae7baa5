#pragma once

#include "runtime/compile/context.h"
#include "runtime/compile/program.h"

namespace rw::runtime {

/// The program of a model's inferred graph, which must outlive it. Constants are folded in the
/// graph itself. Throws an Error that names any op that cannot run.
Program compile_model_graph(CompileContext& context, Graph& graph);

/// The program of a node's body. It has an input for each present input of the node.
Program compile_body(CompileContext& context, const Node& node, const Node& origin);

}  // namespace rw::runtime
