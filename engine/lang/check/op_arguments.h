#pragma once

// Checks op calls against schemas.

#include "engine/lang/ast.h"
#include "engine/ops/op_set.h"

namespace rw::lang {

/// Checks the inputs and attributes of a resolved call against the schemas of its ops, and marks
/// the keywords that name inputs.
void check_op_arguments(Expr& call, bool in_pattern, const OpSet& ops, Diagnostics& diagnostics);

/// Whether the pattern's arguments fit this known op.
bool suits_op(Expr call, OpName op, const OpSet& ops);
/// For `y.attrs.name`: some op must have it.
void check_attribute_name(const Expr& field, const OpSet& ops, Diagnostics& diagnostics);

}  // namespace rw::lang
