#pragma once

#include "engine/lang/ast.h"
#include "engine/rewrite/match/worklist.h"

// Where a pattern could match when its top is not known: above the values that it already names.
namespace rw::rewrite {

/// Bound values, one of which is in every match of the pattern.
std::vector<Value*> anchors(const lang::Pattern& pattern, lang::Frame& frame);

/// The nodes below `node_limit` that could be the pattern's top, in graph order. With no anchor
/// that is a search of the whole graph. `worklist`, if given, watches what was searched.
std::vector<Node*> find_roots(const lang::Pattern& pattern, lang::Frame& frame, const Graph& graph,
                              uint32_t node_limit, Worklist* worklist);

}  // namespace rw::rewrite
