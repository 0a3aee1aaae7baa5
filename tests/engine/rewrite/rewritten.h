#pragma once

#include "engine/rewrite/apply/target.h"
#include "tests/engine/io/scratch.h"

namespace rw::testing {

/// The graph that the lines of a `test` block build, with nothing folded.
Model graph_of(const std::string& lines);

/// Applies the rules in this text.
rewrite::RewriteStats rewrite_with(Model& model, const std::string& rules,
                                   const rewrite::RewriteOptions& options = {});

/// The ops in order, with those of subgraphs in braces: "Neg If{Abs}{}".
std::string ops_of(const Graph& graph);

}  // namespace rw::testing
