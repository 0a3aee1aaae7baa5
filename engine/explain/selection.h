#pragma once

#include <string>
#include <vector>

#include "engine/rewrite/apply/driver.h"

// Rules as the command line names them.
namespace rw::explain {

using Rules = std::vector<const lang::Definition*>;

/// Throws if there is none, and suggests a near name.
const lang::Definition& find_rule(const Rules& rules, const std::string& name);

/// The rules that some `only` names (all, if there is none) and no `skip` does. Each is a list of
/// names with commas between them, in which `*` stands for any text. Throws for one that names no
/// rule.
Rules select_rules(const Rules& rules, const std::vector<std::string>& only,
                   const std::vector<std::string>& skip);

struct Requirement {
  const lang::Definition* rule;
  int64_t least_hits;
};

/// Reads `RULE=N`, or `RULE` for at least once.
std::vector<Requirement> parse_requirements(const Rules& rules,
                                            const std::vector<std::string>& texts);
/// A message for each that does not hold.
std::vector<std::string> unmet_requirements(std::span<const Requirement> requirements,
                                            const rewrite::RewriteStats& stats);

}  // namespace rw::explain
