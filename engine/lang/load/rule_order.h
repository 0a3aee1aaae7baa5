#pragma once

// Turns `in STAGE`, `before` and `after` into ranks.

#include "engine/lang/ast.h"

namespace rw::lang {

/// Ranks the file's own rules. Those of its imports must have their ranks.
void rank_rules(Module& module, Diagnostics& diagnostics);

/// As the rule's heading has it: "after layers", or "priority 0".
std::string describe_place(const Definition& rule);

}  // namespace rw::lang
