#include "engine/explain/explain.h"

#include <algorithm>
#include <map>
#include <set>

#include "engine/base/text.h"
#include "engine/explain/history.h"
#include "engine/explain/miss_groups.h"
#include "engine/explain/unknown_ops.h"
#include "engine/graph/walk.h"
#include "engine/lang/analysis.h"
#include "engine/lang/load/rule_order.h"
#include "engine/ops/dim_survey.h"
#include "engine/rewrite/apply/target.h"

namespace rw::explain {
namespace {

/// Notes the sites where one rule matches just as another rule rewrites some of their nodes.
class RivalWatch : public rewrite::RewriteObserver {
 public:
  struct Loss {
    const lang::Definition* rival;
    std::string root;
  };

  RivalWatch(const lang::Definition& rule, const OpSet& ops, const Evaluator& evaluator)
      : rule_(rule),
        ops_(ops),
        evaluator_(evaluator),
        root_ops_(lang::top_ops(*lang::root_clause(rule).pattern).ops) {}

  bool approve(const rewrite::Rewrite& rewrite) override {
    if (&rewrite.rule == &rule_) {
      for (const Node* node : rewrite.matched) losses.erase(name_of(*node));
      return true;
    }
    for (Node* root : roots_near(rewrite)) {
      if (would_lose(*root, rewrite))
        losses.insert_or_assign(name_of(*root), Loss{&rewrite.rule, describe(*root)});
    }
    return true;
  }

  /// By the name of the root, which its replacement inherits. A site that fires later is dropped.
  std::map<std::string, Loss> losses;

 private:
  std::vector<Node*> roots_near(const rewrite::Rewrite& rewrite) const {
    constexpr size_t kMostVisited = 100;
    std::vector<Node*> near = rewrite.matched;
    std::set<const Node*> seen(near.begin(), near.end());
    for (size_t next = 0; next < near.size() && near.size() < kMostVisited; ++next) {
      for (const Value* result : near[next]->outputs()) {
        for (const Use use : result->uses()) {
          if (use.node->id() < rewrite.first_new_node && seen.insert(use.node).second)
            near.push_back(use.node);
        }
      }
    }
    std::erase_if(near,
                  [&](const Node* node) { return std::ranges::count(root_ops_, node->op) == 0; });
    return near;
  }

  bool would_lose(Node& root, const rewrite::Rewrite& rewrite) const {
    // Guards may build constants, which are taken away again.
    auto& graph = const_cast<Graph&>(rewrite.graph);
    const uint32_t nodes = graph.node_id_limit(), values = graph.value_id_limit();
    Builder builder(graph, ops_, &evaluator_);
    lang::Interpreter interpreter(builder);
    rewrite::Matcher matcher(interpreter, nullptr);
    lang::Frame frame(rule_.variables.size());
    const bool loses = matcher.match_rule(rule_, root, frame, [&] {
      const auto is_ours = [&](const rewrite::Replacement& replacement) {
        return rewrite::is_matched(replacement.from->producer(), matcher.nodes());
      };
      return std::ranges::any_of(rewrite.replacements, is_ours) &&
             matcher.run_guards(rule_, frame, [] { return true; });
    });
    graph.truncate(nodes, values);
    return loses;
  }

  const lang::Definition& rule_;
  const OpSet& ops_;
  const Evaluator& evaluator_;
  std::vector<OpName> root_ops_;
};

std::string describe_losses(const lang::Definition& rule, const RivalWatch& watch,
                            const Rules& rules, std::vector<Obstacle>& obstacles) {
  std::string text;
  for (const lang::Definition* rival : rules) {
    std::vector<std::string> roots;
    int64_t count = 0;
    for (const auto& [name, loss] : watch.losses) {
      if (loss.rival == rival && ++count <= 3) roots.push_back(loss.root);
    }
    if (count == 0) continue;
    const std::string why =
        rival->rank.phase < rule.rank.phase ? "its phase is earlier"
        : rival->rank < rule.rank
            ? fmt::format("its turn ({}) comes before this rule's ({})",
                          lang::describe_place(*rival), lang::describe_place(rule))
            : "it was reached first";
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

/// The misses when the rule's turn ends, before later rules disturb its sites.
MissGroups find_misses(const lang::Definition& rule, Rules rules, Model model,
                       const Evaluator& evaluator) {
  std::erase_if(rules, [&](const lang::Definition* other) { return other->rank > rule.rank; });
  rewrite::rewrite_model(model, rules, evaluator);
  // What the rule could have had assumed is not why it missed.
  infer_as_suggested(model);
  std::vector<Graph*> graphs{&model.graph};
  for_each_node(model.graph, [&](const Node& node) {
    std::ranges::copy(node.subgraphs(), std::back_inserter(graphs));
  });
  MissGroups misses;
  for (Graph* graph : graphs) {
    rewrite::probe_rule(*graph, model.ops, rule, evaluator,
                        [&](const Node& root, const rewrite::Miss* miss) {
                          if (miss) misses.add(root, *miss);
                        });
  }
  return misses;
}

}  // namespace

Explanation explain_rule(const lang::Definition& rule, const lang::Program& program,
                         const std::string& target, const Rules& rules, const Model& model,
                         const Evaluator& evaluator, size_t most_causes) {
  Model rewritten = model.clone();
  RivalWatch watch(rule, model.ops, evaluator);
  const rewrite::RewriteStats stats = rewrite::rewrite_for_target(rewritten, program, target, rules,
                                                                  evaluator, {.observer = &watch});
  const int64_t hits = std::ranges::find(stats.rules, &rule, &rewrite::RuleStats::rule)->hits;
  std::vector<Obstacle> obstacles;
  std::string text = describe_losses(rule, watch, rules, obstacles);
  text +=
      describe_misses(find_misses(rule, rules, model.clone(), evaluator), most_causes, obstacles);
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
