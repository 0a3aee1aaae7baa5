#pragma once

// Judges one rule: the search for a counterexample, then for a proof and for a weakness.

#include <optional>
#include <set>
#include <string>

#include "verify/rules/instances/match_trace.h"
#include "verify/rules/proof/prover.h"
#include "verify/rules/rule_test.h"

namespace rw::verify {

struct Counterexample {
  /// How the results differ.
  std::string difference;
  /// A `test` block for the rule.
  std::string test;
};

struct RuleVerdict {
  const lang::Definition* rule = nullptr;
  /// The well-formed graphs tried, and those where the rule fired and results could be compared.
  int64_t instances = 0, fired = 0;
  std::optional<Counterexample> counterexample;
  std::optional<Proof> proof;
  /// Not sought for a rule that says why it is fragile.
  std::optional<Counterexample> weakness;
  /// The choices that some firing took.
  std::set<Choice> covered;

  bool passed(bool strictly = false) const {
    return fired > 0 && !counterexample && !(strictly && weakness);
  }
};

/// Searches for a graph whose results the rule changes, among instances of its pattern and
/// mutations of `tests`. `work` counts nodes built and run; the same arguments give the same
/// verdict.
RuleVerdict verify_rule(const lang::Definition& rule, const OpSet& ops,
                        std::span<const RuleTest> tests, uint64_t seed, int64_t work);

}  // namespace rw::verify
