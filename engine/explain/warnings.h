#pragma once

#include <string>
#include <vector>

#include "engine/lang/load/program.h"
#include "engine/ops/evaluator.h"

namespace rw {

/// Reports on names that nothing uses, and on rules that another always comes before.
std::vector<lang::Diagnostic> find_warnings(const lang::Program& program,
                                            const Evaluator& evaluator);

}  // namespace rw
