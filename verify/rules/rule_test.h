#pragma once

// Runs the `test` blocks of rule files.

#include <string>
#include <vector>

#include "engine/lang/load/program.h"

namespace rw::verify {

/// A `test` block and the rules that it runs. It points into its Program.
struct RuleTest {
  /// "rule: title", or the title alone at the top level.
  std::string name;
  const lang::Definition* test;
  std::vector<const lang::Definition*> rules;
};

std::vector<RuleTest> find_tests(const lang::Program& program);

/// Rewrites the test's graph, checks its `expect` lines, and compares the results before and after.
/// Gives a report on each failure.
std::vector<std::string> run_test(const RuleTest& test, const OpSet& ops);

}  // namespace rw::verify
