#pragma once

// Says why a rule did not fire on a model.

#include <string>

#include "engine/explain/selection.h"
#include "engine/lang/load/program.h"

namespace rw::explain {

/// Applies the rules of `target` to copies of the model, and says how often `rule` fires, which
/// rules take its nodes first, and where else it comes nearest to firing. It shows `most_causes` of
/// those.
std::string explain_rule(const lang::Definition& rule, const lang::Program& program,
                         const std::string& target, const Rules& rules, const Model& model,
                         const Evaluator& evaluator, size_t most_causes);

}  // namespace rw::explain
