#include "engine/rewrite/rule_index.h"

#include <algorithm>
#include <map>

#include "engine/lang/analysis.h"

namespace rw {
namespace {

/// Ops, one of which makes an input of the root in every match; empty if there are none such.
std::vector<OpName> feeders_of(const lang::Expr& root, int calls_left = 8) {
  using enum lang::Expr::Kind;
  switch (root.computed ? Literal : root.kind) {
    case Bind: return feeders_of(root.children[1], calls_left);
    case Typed:
    case Shared:
    case Each: return feeders_of(root.children[0], calls_left);
    case PatternCall:
      return calls_left > 0 ? feeders_of(lang::root_clause(*root.callee).values[0], calls_left - 1)
                            : std::vector<OpName>();
    case Alternatives: {
      std::vector<OpName> all;
      for (const lang::Expr& choice : root.children) {
        const std::vector<OpName> some = feeders_of(choice, calls_left - 1);
        if (some.empty()) return {};
        all.insert(all.end(), some.begin(), some.end());
      }
      return all;
    }
    case OpCall:
      for (const lang::Expr& argument : root.children) {
        const bool named_input = argument.kind == Keyword && argument.slot >= 0;
        const lang::TopOps top = lang::top_ops(named_input ? argument.children[0] : argument);
        if (!top.may_be_bare && !root.optional_node) return top.ops;
      }
      return {};
    default: return {};
  }
}

}  // namespace

RuleIndex::RuleIndex(std::span<const lang::Definition* const> rules, lang::Phase first,
                     lang::Phase last) {
  const auto level_key = [](const lang::Definition* rule) {
    return std::pair(rule->phase, -rule->priority);
  };
  std::map<std::pair<lang::Phase, int>, size_t> levels;
  for (const lang::Definition* rule : rules) {
    if (rule->phase >= first && rule->phase <= last) levels[level_key(rule)];
  }
  for (auto& [key, level] : levels) level = level_count_++;

  for (size_t place = 0; place < rules.size(); ++place) {
    const auto level = levels.find(level_key(rules[place]));
    if (level == levels.end()) continue;
    const lang::Expr& root = lang::root_clause(*rules[place]).values[0];
    const std::vector<OpName> feeders = feeders_of(root);
    for (const OpName op : lang::top_ops(root).ops) {
      if (op.index() >= by_op_.size()) by_op_.resize(op.index() + 1);
      Entry& entry = by_op_[op.index()];
      if (std::ranges::count(entry.levels, level->second) == 0)
        entry.levels.push_back(level->second);
      if (feeders.empty()) entry.candidates.push_back({level->second, 0, place});
      for (const OpName feeder : feeders)
        entry.candidates.push_back({level->second, feeder.index() + 1, place});
    }
  }
  for (Entry& entry : by_op_) std::ranges::sort(entry.candidates);
}

void RuleIndex::find(const Node& root, size_t level, std::vector<size_t>& found) const {
  const std::vector<Candidate>& candidates = entry_of(root.op).candidates;
  const auto add = [&](uint32_t feeder) {
    auto next = std::ranges::lower_bound(candidates, Candidate{level, feeder, 0});
    for (; next != candidates.end() && next->level == level && next->feeder == feeder; ++next)
      found.push_back(next->rule);
  };
  found.clear();
  add(0);
  for (const Value* input : root.inputs()) {
    if (input && input->producer()) add(input->producer()->op.index() + 1);
  }
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
}

}  // namespace rw
