#include "engine/explain/rivals.h"

#include <absl/container/flat_hash_set.h>

#include "engine/base/text.h"
#include "engine/explain/history.h"
#include "engine/lang/load/built_in_files.h"
#include "engine/lang/load/rule_order.h"

namespace rw::explain {

std::vector<Node*> with_readers(std::vector<Node*> nodes, uint32_t node_limit) {
  constexpr size_t kMostVisited = 100;
  absl::flat_hash_set<const Node*> seen(nodes.begin(), nodes.end());
  for (size_t next = 0; next < nodes.size() && nodes.size() < kMostVisited; ++next) {
    for (const Value* result : nodes[next]->outputs()) {
      for (const Use use : result->uses()) {
        if (use.node->id() < node_limit && seen.insert(use.node).second) nodes.push_back(use.node);
      }
    }
  }
  return nodes;
}

RivalWatch::RivalWatch(const Rules& rules, const OpSet& ops, const Evaluator& evaluator,
                       bool counts_all)
    : ops_(ops),
      evaluator_(evaluator),
      counts_all_(counts_all),
      index_(rules, lang::Phase::Simplify, lang::Phase::Lower) {
  for (const lang::Definition* rule : rules) {
    places_[rule] = watched.size();
    watched.push_back({rule});
  }
}

bool RivalWatch::approve(const rewrite::Rewrite& rewrite) {
  if (next && !next->approve(rewrite)) return false;
  if (const auto place = places_.find(&rewrite.rule); place != places_.end()) {
    auto& losses = watched[place->second].losses;
    for (const Node* node : rewrite.matched) losses.erase(name_of(*node));
    if (!counts_all_) {
      losses.clear();
      places_.erase(place);
    }
  }
  if (places_.empty()) return true;
  int64_t& steps = steps_[&rewrite.rule];
  if (!counts_all_ && steps >= kMostStepsPerRival) return true;
  for (Node* root : with_readers(rewrite.matched, rewrite.first_new_node))
    steps += note_losses_at(*root, rewrite);
  return true;
}

int64_t RivalWatch::steps_for(const lang::Definition& rival) const {
  const auto found = steps_.find(&rival);
  return found == steps_.end() ? 0 : found->second;
}

int64_t RivalWatch::note_losses_at(Node& root, const rewrite::Rewrite& rewrite) {
  int64_t steps = 1;
  levels_.clear();
  index_.for_each_level(root, [&](size_t level) {
    if (std::ranges::count(levels_, level) == 0) levels_.push_back(level);
  });
  for (const size_t level : levels_) {
    index_.find(root, level, candidates_);
    steps += std::ssize(candidates_);
    for (const size_t place : candidates_) {
      auto& [rule, losses] = watched[place];
      if (rule != &rewrite.rule && rewrite::may_match(index_.outline(place), root, nullptr) &&
          places_.contains(rule) && would_lose(*rule, root, rewrite))
        losses.insert_or_assign(name_of(root), Loss{&rewrite.rule, describe(root)});
    }
  }
  return steps;
}

bool RivalWatch::would_lose(const lang::Definition& rule, Node& root,
                            const rewrite::Rewrite& rewrite) const {
  // Guards may build constants, which are taken away again.
  auto& graph = const_cast<Graph&>(rewrite.graph);
  const uint32_t nodes = graph.node_id_limit(), values = graph.value_id_limit();
  Builder builder(graph, ops_, &evaluator_);
  lang::Interpreter interpreter(builder);
  rewrite::Matcher matcher(interpreter, nullptr);
  lang::Frame frame(rule.variables.size());
  const bool loses = matcher.match_rule(rule, root, frame, [&] {
    const auto is_ours = [&](const rewrite::Replacement& replacement) {
      return rewrite::is_matched(replacement.from->producer(), matcher.nodes());
    };
    return std::ranges::any_of(rewrite.replacements, is_ours) &&
           matcher.run_guards(rule, frame, [] { return true; });
  });
  graph.truncate(nodes, values);
  return loses;
}

std::vector<std::string> RivalWatch::warnings() const {
  std::vector<std::string> texts;
  for (const auto& [rule, losses] : watched) {
    if (losses.empty()) continue;
    const auto& [rival, root] = losses.begin()->second;
    const std::string remedy =
        rival->rank.phase < rule->rank.phase
            ? fmt::format("match what that leaves, or pass --skip {}", rival->name)
            : fmt::format("write 'rule {} priority {}', or pass --skip {}", rule->name,
                          rival->rank.priority + 1, rival->name);
    texts.push_back(lang::render(
        {lang::Severity::Warning,
         rule->name_span,
         fmt::format(
             "'{}' never fired: it matched at {}, but '{}' took those nodes first, since {}",
             rule->name, root, rival->name, describe_precedence(*rival, *rule)),
         {{rival->name_span, remedy}}}));
  }
  return texts;
}

Rules own_rules_among(const Rules& rules) {
  Rules own;
  std::map<const lang::Source*, bool> is_built_in;
  for (const lang::Definition* rule : rules) {
    const auto [file, is_new] = is_built_in.try_emplace(rule->span.source);
    if (is_new) file->second = !lang::name_as_built_in(*file->first).empty();
    const auto has_namesake = [&](const lang::BuiltInFile& shipped) {
      return std::string_view(shipped.text).find("\nrule " + rule->name + " ") !=
             std::string_view::npos;
    };
    if (!file->second && std::ranges::none_of(lang::built_in_files(), has_namesake))
      own.push_back(rule);
  }
  return own.size() < rules.size() ? own : Rules();
}

std::string describe_precedence(const lang::Definition& rival, const lang::Definition& rule) {
  if (rival.rank.phase < rule.rank.phase) return "its phase is earlier";
  if (rival.rank >= rule.rank) return "it was reached first";
  return fmt::format("its turn ({}) comes before this rule's ({})", lang::describe_place(rival),
                     lang::describe_place(rule));
}

}  // namespace rw::explain
