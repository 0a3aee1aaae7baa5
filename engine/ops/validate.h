#pragma once

// Checks a node against its schema.

#include "engine/ops/op_set.h"

namespace rw {

/// Checks the number of inputs and results, and the attributes.
void check_form(const OpSet& ops, const Schema& schema, const Node& node);

/// The same and the inputs' element types; sets those of the results that follow.
void apply_schema(const OpSet& ops, const Schema& schema, Node& node);

}  // namespace rw
