#pragma once

// Checks a node against its schema.

#include "engine/ops/op_set.h"

namespace rw {

/// Checks the number of inputs and results, the attributes, and the inputs' element types. Gives
/// each result the element type that the schema implies, if any. Throws an Error that does not
/// name the node.
void apply_schema(const OpSet& ops, const Schema& schema, Node& node);

}  // namespace rw
