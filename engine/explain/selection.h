#pragma once

#include <set>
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

/// Refuses the rewrites that `skip` names as `RULE@NAME`: those of that rule at a node of that
/// name, or with a result or a constant operand of that name.
class SiteFilter : public rewrite::RewriteObserver {
 public:
  SiteFilter(const Rules& rules, const std::vector<std::string>& skip);

  bool approve(const rewrite::Rewrite& rewrite) override;
  void committed() override { next->committed(); }
  /// For those that refused nothing.
  std::vector<std::string> warnings() const;

  /// Sees the other rewrites.
  rewrite::RewriteObserver* next = nullptr;

 private:
  struct Site {
    std::string text;
    std::set<const lang::Definition*> rules;
    std::string name;
    bool was_met = false;
    /// What other rules have made of the named nodes.
    std::set<std::pair<const Graph*, uint32_t>> heirs;
  };
  std::vector<Site> sites_;
};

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
