#pragma once

// What the items of a sequence have in common. A sequence has no type of its own, so this is read
// from the nodes that put the items in.

#include "engine/graph/graph.h"

namespace rw {

/// The element type, the rank and the constant dims that hold for every item, as far as they can be
/// told. The nodes before `sequence` must be inferred.
Type item_type(const Value& sequence);

}  // namespace rw
