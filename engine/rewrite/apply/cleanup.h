#pragma once

// The rewrites that are no pattern: dead code, folding, common subexpressions.

#include <map>

#include "engine/rewrite/apply/rewriter.h"

namespace rw::rewrite {

/// How often each of the rewrites that are no pattern took place.
struct CleanupCounts {
  int64_t folded = 0, merged = 0, shapes_rebuilt = 0, branches_inlined = 0;
  /// By node, why it could not be folded or inlined. The fault, if it is one, shows in a run.
  std::map<std::string, std::string> refusals;
};

/// Whether the rank or some dim is known only while running. False for null.
bool has_unknown_shape(const Value* value);

/// Removes the node if it is dead, constant, or a repeat of another. Inlines the taken branch of
/// an If. Computes the shape values that it reads from the graph's inputs, so that no Shape node
/// holds on to an inner value.
void clean_up(Rewriter& rewriter, Node& node, CleanupCounts& counts);

}  // namespace rw::rewrite
