#pragma once

// Writes a part of a model as a rule.

#include "engine/ops/evaluator.h"
#include "engine/ops/model.h"

namespace rw::explain {

/// A `.rw` file that fuses the node `at`, and those up to `depth` nodes above it that nothing else
/// reads, into an op of their own. It has a test. A node in `leaves` is left out.
std::string extract_rule(Model model, const std::string& at, int depth,
                         const std::vector<std::string>& leaves, const Evaluator& evaluator);

}  // namespace rw::explain
