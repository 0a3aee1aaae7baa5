#pragma once

// Says why a rule did not fire on a model.

#include <string>

#include "engine/explain/selection.h"
#include "engine/lang/load/program.h"

namespace rw::explain {

/// What kept a rule from some sites.
struct Obstacle {
  int64_t sites;
  /// The first few.
  std::vector<std::string> roots;
  /// The rule that took them, or else empty.
  std::string rival;
  std::string reason, place;
  /// Where several rules are explained at once: the one that missed.
  std::string rule;
};

struct Explanation {
  int64_t hits = 0;
  std::vector<Obstacle> obstacles;
  /// All of it, for people.
  std::string text;
};

/// Applies the rules of `target` to copies of the model, and says how often `rule` fires, which
/// rules take its nodes first, and where else it comes nearest to firing. It shows `most_causes` of
/// those.
Explanation explain_rule(const lang::Definition& rule, const lang::Program& program,
                         const std::string& target, const Rules& rules, const Model& model,
                         const Evaluator& evaluator, size_t most_causes);

}  // namespace rw::explain
