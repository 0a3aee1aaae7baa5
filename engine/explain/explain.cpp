#include "engine/explain/explain.h"

#include <algorithm>

#include "engine/base/text.h"
#include "engine/explain/miss_groups.h"
#include "engine/explain/places.h"
#include "engine/explain/rivals.h"
#include "engine/explain/unknown_ops.h"
#include "engine/lang/analysis.h"
#include "engine/ops/dim_survey.h"
#include "engine/rewrite/apply/target.h"

namespace rw::explain {
namespace {

std::string describe_losses(const lang::Definition& rule, const RivalWatch& watch,
                            const Rules& rules, std::vector<Obstacle>& obstacles) {
  std::string text;
  for (const lang::Definition* rival : rules) {
    std::vector<std::string> roots;
    int64_t count = 0;
    for (const auto& [name, loss] : watch.watched[0].losses) {
      if (loss.rival == rival && ++count <= 3) roots.push_back(loss.root);
    }
    if (count == 0) continue;
    const std::string why = describe_precedence(*rival, rule);
    obstacles.push_back({count, roots, rival->name, why, rival->name_span.location()});
    text += fmt::format(
        "\n{} taken by another rule: {}\n{}\n", counted(count, "site"), list_some(roots, count),
        lang::render({lang::Severity::Note, rival->name_span,
                      fmt::format("'{}' rewrote these nodes first: {}", rival->name, why)}));
  }
  return text;
}

std::string describe_misses(const MissGroups& misses, size_t most_causes,
                            std::vector<Obstacle>& obstacles) {
  std::string text;
  const std::vector<MissGroups::Group> groups = misses.sorted();
  int64_t left = misses.count();
  for (const auto& [miss, count, roots, variants] :
       std::span(groups).first(std::min(most_causes, groups.size()))) {
    text += fmt::format("\n{} missed on {}, after {} had matched: {}\n{}\n", counted(count, "site"),
                        describe(miss.cause), counted(miss.matched_nodes, "node"),
                        list_some(roots, count),
                        lang::render({lang::Severity::Note, miss.span, miss.reason}));
    for (const std::string& variant : variants) text += "  " + variant + "\n";
    obstacles.push_back({count, roots, "", miss.reason, miss.span.location()});
    left -= count;
  }
  return left == 0 ? text
                   : text + fmt::format("\n{} came less near; --causes shows more\n",
                                        counted(left, "other site"));
}

MissGroups misses_after(const Rules& rules, const lang::Definition& rule, Model model,
                        const Evaluator& evaluator) {
  rewrite::rewrite_model(model, rules, evaluator);
  // What the rule could have had assumed is not why it missed.
  infer_as_suggested(model);
  MissGroups misses;
  for (Graph* graph : graphs_of(model)) {
    rewrite::probe_rule(*graph, model.ops, rule, evaluator,
                        [&](const Node& root, const rewrite::Miss* miss) {
                          if (miss) misses.add(root, *miss);
                        });
  }
  return misses;
}

/// The misses when the rule's turn ends, before later rules disturb its sites. But a later rule of
/// its phase may be what makes them, and then it comes nearer at the end.
MissGroups find_misses(const lang::Definition& rule, Rules rules, const Model& model,
                       const Evaluator& evaluator) {
  std::erase_if(rules, [&](auto* other) { return other->rank.phase > rule.rank.phase; });
  MissGroups late = misses_after(rules, rule, model.clone(), evaluator);
  if (std::erase_if(rules, [&](auto* other) { return other->rank > rule.rank; }) == 0) return late;
  const MissGroups early = misses_after(rules, rule, model.clone(), evaluator);
  const auto reach = [](const MissGroups& misses) {
    return misses.count() == 0 ? 0 : misses.sorted()[0].miss.matched_nodes;
  };
  return reach(late) > reach(early) ? late : early;
}

}  // namespace

Explanation explain_rule(const lang::Definition& rule, const lang::Program& program,
                         const std::string& target, const Rules& rules, const Model& model,
                         const Evaluator& evaluator, size_t most_causes) {
  Model rewritten = model.clone();
  RivalWatch watch({&rule}, model.ops, evaluator, true);
  const rewrite::RewriteStats stats = rewrite::rewrite_for_target(rewritten, program, target, rules,
                                                                  evaluator, {.observer = &watch});
  const int64_t hits = std::ranges::find(stats.rules, &rule, &rewrite::RuleStats::rule)->hits;
  std::vector<Obstacle> obstacles;
  std::string text = describe_losses(rule, watch, rules, obstacles);
  text += describe_misses(find_misses(rule, rules, model, evaluator), most_causes, obstacles);
  if (text.empty()) {
    const std::vector<OpName> root_ops = lang::top_ops(*lang::root_clause(rule).pattern).ops;
    text = fmt::format("when its turn ends, no {} is left for it to start from\n",
                       join(root_ops, " or ", [](OpName op) { return op.str(); }));
  }
  for (const std::string& advice : advise_on_unknown_ops(rewritten, {&rule}))
    text += "\n" + advice + "\n";
  return {hits, obstacles,
          fmt::format("'{}' fired {}\n{}", rule.name, counted(hits, "time"), text)};
}

}  // namespace rw::explain
