#pragma once

// Verifies many rules in parallel, and words the verdicts.

#include <string>
#include <vector>

#include "verify/rules/rule_verifier.h"

namespace rw::verify {

struct VerifyOptions {
  uint64_t seed = 0;
  /// Multiplies the work that each rule gets.
  int effort = 1;
  /// If any: only the rules whose name contains one of these. Each gets the same search as without.
  std::vector<std::string> only;
};

/// A few rules get a longer search each than many do.
int64_t work_per_rule(size_t rule_count);

/// Verifies the program's rules in parallel.
std::vector<RuleVerdict> verify_rules(const lang::Program& program, const VerifyOptions& options);

/// A line for each rule, the counterexamples, the alternatives that never fired, and the totals.
std::string summarize(std::span<const RuleVerdict> verdicts, bool strictly = false);

}  // namespace rw::verify
