#pragma once

// Finds what is legal in a rule file, but probably not meant.

#include <string>
#include <vector>

#include "engine/lang/load/program.h"
#include "engine/ops/evaluator.h"

namespace rw::explain {

/// Reports on mistakes, on names that nothing uses, and on rules that another always comes before.
std::vector<lang::Diagnostic> find_warnings(const lang::Program& program,
                                            const Evaluator& evaluator);

}  // namespace rw::explain
