#include "engine/lang/load/rule_order.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "engine/lang/syntax/parser.h"

namespace rw::lang {
namespace {

struct Stage {
  std::string_view name;
  Phase phase;
  int priority;
};

/// rules/README.md says what belongs in each. Users' numbers fall between these, so they stay.
constexpr Stage kStages[]{{"lifting", Phase::Fuse, 100},    {"formulas", Phase::Fuse, 90},
                          {"scores", Phase::Fuse, 80},      {"positions", Phase::Fuse, 70},
                          {"layers", Phase::Fuse, 60},      {"absorption", Phase::Fuse, 50},
                          {"projections", Phase::Fuse, 40}, {"norms", Phase::Fuse, 30},
                          {"residuals", Phase::Fuse, 20},   {"activations", Phase::Fuse, -10},
                          {"sparsity", Phase::Fuse, -20},   {"preparation", Phase::Lower, 5},
                          {"completion", Phase::Lower, -1}};

/// More steps than any chain of rules within a stage takes.
constexpr int kPastTheStage = 1'000'000;

class RuleRanker {
 public:
  RuleRanker(Module& module, Diagnostics& diagnostics) : diagnostics_(diagnostics) {
    add_visible(module);
    for (Definition& rule : module.definitions) {
      if (rule.placement) unranked_[&rule] = &rule;
    }
  }

  void rank(const Definition& wanted) {
    const auto entry = unranked_.extract(&wanted);
    if (!entry) return;
    Definition& rule = *entry.mapped();
    const auto& [side, whole, name] = *rule.placement;
    chain_.push_back(&rule);
    const std::optional<Rank> rank = find_rank(side, name);
    chain_.pop_back();
    if (rank && rank->phase != rule.rank.phase) {
      diagnostics_.error(whole,
                         fmt::format("'{}' is in another phase than this file", name.text()));
    } else if (rank) {
      rule.rank = *rank;
    }
  }

 private:
  void add_visible(const Module& module) {
    if (!seen_.insert(&module).second) return;
    for (const Definition& rule : module.definitions) {
      if (rule.kind == Definition::Kind::Rule || rule.kind == Definition::Kind::Fuse)
        visible_.try_emplace(rule.name, &rule);
    }
    for (const auto& imported : module.imports) add_visible(*imported);
  }

  std::optional<Rank> find_rank(int side, Span name) {
    if (const auto other = visible_.find(name.text()); side != 0 && other != visible_.end()) {
      if (std::ranges::count(chain_, other->second) > 0 || std::ssize(chain_) > kMaxNesting) {
        diagnostics_.error(name, "the order of these rules goes in a circle, or on for too long",
                           {{other->second->name_span, "the other rule"}});
        return std::nullopt;
      }
      rank(*other->second);
      Rank beside = other->second->rank;
      beside.step += side;
      return beside;
    }
    std::vector<std::string> known;
    for (const Stage& stage : kStages) {
      if (stage.name == name.text()) return Rank{stage.phase, stage.priority, side * kPastTheStage};
      known.emplace_back(stage.name);
    }
    for (const auto& entry : visible_) {
      if (side != 0) known.emplace_back(entry.first);
    }
    diagnostics_.misspelt(name,
                          fmt::format("'{}' is no stage{}", name.text(),
                                      side != 0 ? ", and no rule of this file or its imports" : ""),
                          name.text(), known);
    return std::nullopt;
  }

  Diagnostics& diagnostics_;
  std::set<const Module*> seen_;
  std::map<std::string_view, const Definition*> visible_;
  std::map<const Definition*, Definition*> unranked_;
  std::vector<const Definition*> chain_;
};

}  // namespace

void rank_rules(Module& module, Diagnostics& diagnostics) {
  RuleRanker ranker(module, diagnostics);
  for (const Definition& definition : module.definitions) ranker.rank(definition);
}

std::string describe_place(const Definition& rule) {
  if (!rule.placement) return fmt::format("priority {}", rule.rank.priority);
  const int side = rule.placement->side;
  return fmt::format("{} {}",
                     side < 0   ? "before"
                     : side > 0 ? "after"
                                : "in",
                     rule.placement->name.text());
}

}  // namespace rw::lang
