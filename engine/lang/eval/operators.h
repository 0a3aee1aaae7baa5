#pragma once

// Arithmetic and comparison in the rule language.

#include "engine/lang/ast.h"

namespace rw::lang {

/// `+`, `-`, `*`, `/` or `%`. Whole quotients are integers. Throws on operands of the wrong kind.
Datum calculate(Operator op, const Datum& left, const Datum& right);

/// A comparison or `in`; empty where symbolic dims leave it open.
std::optional<bool> compare(Operator op, const Datum& left, const Datum& right);

}  // namespace rw::lang
