#pragma once

// Checks op calls against schemas.

#include "engine/lang/ast.h"
#include "engine/ops/op_set.h"

namespace rw::lang {

/// Checks the inputs and attributes of a resolved call against the schemas of its ops, and marks
/// the keywords that name inputs.
void check_op_arguments(Expr& call, bool in_pattern, const OpSet& ops, Diagnostics& diagnostics);

}  // namespace rw::lang
