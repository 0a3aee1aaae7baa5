#include "engine/explain/sites/nearest.h"

#include <map>
#include <set>

#include "engine/base/text.h"
#include "engine/explain/miss_groups.h"
#include "engine/explain/places.h"
#include "engine/lang/analysis.h"

namespace rw::explain {
namespace {

/// Follows a node into those that rewrites make of it.
class Lineage : public rewrite::RewriteObserver {
 public:
  struct Step {
    const lang::Definition* rule;
    std::string before, after;
  };

  explicit Lineage(Node& node) : heirs{&node} {}

  bool approve(const rewrite::Rewrite& rewrite) override {
    const auto met =
        std::ranges::find_if(rewrite.matched, [&](Node* node) { return heirs.contains(node); });
    rewritten_ = met == rewrite.matched.end() ? nullptr : *met;
    if (!rewritten_) return true;
    pending_ = {&rewrite.rule, describe(*rewritten_)};
    graph_ = &rewrite.graph;
    first_new_node_ = rewrite.first_new_node;
    return true;
  }

  void committed() override {
    if (!rewritten_ || !rewritten_->is_removed()) return;
    std::vector<const Node*> made;
    for (uint32_t id = first_new_node_; id < graph_->node_id_limit(); ++id) {
      if (!graph_->node_at(id).is_removed()) made.push_back(&graph_->node_at(id));
    }
    // What only brings operands into shape is no heir, unless there is nothing else.
    const auto is_helper = [&](const Node* node) {
      return node->op != rewritten_->op && has_trait(node->op, Trait::Moves);
    };
    if (!std::ranges::all_of(made, is_helper)) std::erase_if(made, is_helper);
    heirs.insert(made.begin(), made.end());
    pending_.after =
        made.empty() ? "nothing"
                     : join(made, ", ", [](const Node* node) { return printable(node->op.str()); });
    steps.push_back(pending_);
  }

  std::set<const Node*> heirs;
  std::vector<Step> steps;

 private:
  const Node* rewritten_ = nullptr;
  const Graph* graph_ = nullptr;
  uint32_t first_new_node_ = 0;
  Step pending_;
};

/// Counts the nodes of a pattern's smallest match. A call of itself counts as none.
class NodeCounter {
 public:
  int count(const lang::Definition& definition) {
    if (const auto [known, is_new] = counts_.try_emplace(&definition); !is_new)
      return known->second;
    int sum = 0;
    for (const lang::Clause& clause : definition.clauses)
      sum += clause.pattern ? count(*clause.pattern) : 0;
    return counts_[&definition] = std::min(sum, kMost);
  }

 private:
  static constexpr int kMost = 1000;

  int count(const lang::Pattern& pattern) {
    using Kind = lang::Pattern::Kind;
    const bool is_choice = pattern.kind == Kind::Alternatives;
    int sum = is_choice ? kMost : pattern.kind == Kind::Op && !pattern.is_optional_node;
    if (pattern.kind == Kind::Call && pattern.callee) sum = count(*pattern.callee);
    for (const auto* parts : {&pattern.parts, &pattern.keywords, &pattern.wrapped}) {
      for (const lang::Pattern& part : *parts)
        sum = is_choice ? std::min(sum, count(part)) : sum + count(part);
    }
    return sum;
  }

  std::map<const lang::Definition*, int> counts_;
};

struct RuleMiss {
  const lang::Definition* rule;
  rewrite::Miss miss;
  std::string root;
  int pattern_nodes;

  /// Of two that got equally far, the smaller pattern had less left to match.
  std::tuple<int, int, int> nearness() const {
    return {miss.matched_nodes, -pattern_nodes, miss.matched_parts};
  }
  std::string text() const {
    return fmt::format("'{}' missed on {}, after {} had matched, from {}\n{}", rule->name,
                       describe(miss.cause), counted(miss.matched_nodes, "node"), root,
                       lang::render({lang::Severity::Note, miss.span, miss.reason}));
  }
};

/// Adds the rule's nearest miss among those that `counts` takes, unless it has one as near.
void add_nearest(const lang::Definition& rule, Graph& graph, const OpSet& ops,
                 const Evaluator& evaluator, absl::FunctionRef<bool(const rewrite::Miss&)> counts,
                 std::vector<RuleMiss>& misses) {
  std::optional<RuleMiss> nearest;
  const int pattern_nodes = NodeCounter().count(rule);
  rewrite::probe_rule(
      graph, ops, rule, evaluator, [&](const Node& root, const rewrite::Miss* miss) {
        if (!miss || !miss->span.source || !counts(*miss)) return;
        RuleMiss found{&rule, *miss, describe(root), pattern_nodes};
        if (miss->node && miss->node != &root && miss->cause != rewrite::Miss::Cause::OutsideReader)
          found.miss.reason = fmt::format("at {}: {}", describe(*miss->node), miss->reason);
        if (!nearest || found.nearness() > nearest->nearness()) nearest = std::move(found);
      });
  if (!nearest) return;
  const auto earlier = std::ranges::find(misses, &rule, &RuleMiss::rule);
  if (earlier == misses.end()) return misses.push_back(std::move(*nearest));
  if (nearest->miss.matched_nodes > earlier->miss.matched_nodes) *earlier = std::move(*nearest);
}

void keep_nearest(std::vector<RuleMiss>& misses, size_t count) {
  std::ranges::stable_sort(misses, std::greater<>(), &RuleMiss::nearness);
  if (misses.size() > count)
    misses.erase(misses.begin() + static_cast<ptrdiff_t>(count), misses.end());
}

/// Whether the match got as far as one of the nodes, if only to find it the wrong op.
bool reaches(const rewrite::Miss& miss, const std::set<const Node*>& nodes) {
  const auto is_ours = [&](const Node* node) { return nodes.contains(node); };
  if (std::ranges::any_of(miss.nodes, is_ours)) return true;
  return miss.cause == rewrite::Miss::Cause::Op &&
         std::ranges::any_of(nodes, [&](const Node* node) {
           return !node->is_removed() && miss.reason.ends_with(describe(*node));
         });
}

}  // namespace

Explanation explain_node(const std::string& at, const lang::Definition* chosen, const Rules& rules,
                         Model model, const Evaluator& evaluator, size_t most_causes) {
  const Place place = find_node(model, at);
  Explanation result{.text = fmt::format("at {}\n", describe(*place.node))};
  Lineage lineage(*place.node);
  std::set<lang::Rank> turns;
  for (const lang::Definition* rule : rules) turns.insert(rule->rank);
  std::vector<RuleMiss> misses;
  for (const lang::Rank turn : turns) {
    Rules so_far = rules;
    std::erase_if(so_far, [&](const lang::Definition* rule) {
      return rule->rank > turn ||
             (turn.phase == lang::Phase::Lower && rule->rank.phase != turn.phase);
    });
    rewrite::rewrite_model(model, so_far, evaluator, {.observer = &lineage});
    // A later rule may make an earlier one's sites, so all look again when their phase ends.
    const auto next = turns.upper_bound(turn);
    const bool ends_phase = next == turns.end() || next->phase != turn.phase;
    for (const lang::Definition* rule : so_far) {
      const bool is_due = ends_phase ? rule->rank.phase == turn.phase : rule->rank == turn;
      const bool has_fired = std::ranges::count(lineage.steps, rule, &Lineage::Step::rule) > 0;
      if (!is_due || has_fired || (chosen && rule != chosen)) continue;
      add_nearest(
          *rule, *place.graph, model.ops, evaluator,
          [&](const rewrite::Miss& miss) { return reaches(miss, lineage.heirs); }, misses);
    }
  }
  for (const auto& [rule, before, after] : lineage.steps) {
    result.text += fmt::format("'{}' rewrote {} to {}\n", rule->name, before, after);
    result.hits += !chosen || rule == chosen ? 1 : 0;
    if (chosen && rule != chosen)
      result.obstacles.push_back(
          {1, {before}, rule->name, "it rewrote the node to " + after, rule->name_span.location()});
    std::erase_if(misses, [fired = rule](const RuleMiss& one) { return one.rule == fired; });
  }
  if (lineage.steps.empty())
    result.text += place.node->is_removed() ? "it was folded, merged with its like, or not needed\n"
                                            : "no rule rewrote it\n";
  keep_nearest(misses, most_causes);
  for (const RuleMiss& one : misses) {
    result.text += "\n" + one.text() + "\n";
    result.obstacles.push_back(
        {1, {one.root}, "", one.miss.reason, one.miss.span.location(), one.rule->name});
  }
  if (misses.empty() && result.hits == 0)
    result.text += chosen ? fmt::format("no match of '{}' gets as far as this node\n", chosen->name)
                          : "no rule's pattern gets as far as this node\n";
  return result;
}

std::vector<std::string> describe_nearest_misses(const Rules& rules, Model model,
                                                 const Evaluator& evaluator) {
  constexpr size_t kMostShown = 3;
  std::vector<RuleMiss> misses;
  for (const lang::Definition* rule : rules)
    add_nearest(
        *rule, model.graph, model.ops, evaluator, [](const rewrite::Miss&) { return true; },
        misses);
  keep_nearest(misses, kMostShown);
  std::vector<std::string> reports;
  std::ranges::transform(misses, std::back_inserter(reports), &RuleMiss::text);
  if (!reports.empty() || rules.size() != 1) return reports;
  const std::vector<OpName> ops = lang::top_ops(*lang::root_clause(*rules[0]).pattern).ops;
  return {fmt::format("'{}' starts from {}, and the graph has no such node left", rules[0]->name,
                      join(ops, " or ", [](OpName op) { return op.str(); }))};
}

}  // namespace rw::explain
