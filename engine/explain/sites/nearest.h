#pragma once

// Says which rules came nearest to firing, at one node or on a small graph.

#include "engine/explain/explain.h"

namespace rw::explain {

/// Follows the node `at` through the rules' turns: which rewrote it, and what stopped the
/// `most_causes` that came nearest. Only `chosen` is reported on, unless it is null.
Explanation explain_node(const std::string& at, const lang::Definition* chosen, const Rules& rules,
                         Model model, const Evaluator& evaluator, size_t most_causes);

/// Why these rules do not fire on the model as it stands: a report on each of the nearest few.
std::vector<std::string> describe_nearest_misses(const Rules& rules, Model model,
                                                 const Evaluator& evaluator);

}  // namespace rw::explain
