#pragma once

// Lists where a pattern matches a model.

#include "engine/lang/load/program.h"
#include "engine/ops/evaluator.h"
#include "engine/ops/model.h"

namespace rw::explain {

struct FoundSite {
  /// The root's name, or its result's.
  std::string node, op;
  /// What the pattern's names stand for, in words.
  std::vector<std::pair<std::string, std::string>> bindings;
};

struct Found {
  std::vector<FoundSite> sites;
  /// All of it, for people, with the nearest miss if there is no site.
  std::string text;
};

/// `pattern` is what follows `match` in a rule, with any further `match`, `where` and `let` lines.
/// It sees the program's ops, patterns and functions.
Found find_sites(const std::string& pattern, const lang::Program& program, Model model,
                 const Evaluator& evaluator);

}  // namespace rw::explain
