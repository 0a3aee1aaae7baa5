#include "engine/explain/near_misses.h"

#include <algorithm>

#include "engine/base/text.h"
#include "engine/explain/miss_groups.h"
#include "engine/lang/load/built_in_files.h"
#include "engine/ops/presumption.h"
#include "engine/rewrite/match/rule_index.h"

namespace rw::explain {
namespace {

/// With more misses than one to this many hits, they are another kind of layer and no accident.
constexpr int64_t kHitsPerMiss = 3;
constexpr size_t kMostRootsPerOp = 2000, kMostCopiedNodes = 10'000;
/// What a fusion of fewer nodes leaves is usually meant for a later rule.
constexpr size_t kLargeFusion = 4;

bool is_narrow(const rewrite::Miss& miss, const NearMissWatch::Sites& sites) {
  const auto matched = static_cast<size_t>(std::max(miss.matched_nodes, 0));
  // Arithmetic with another constant, or with none, is everywhere.
  if (miss.cause == rewrite::Miss::Cause::Constant && 2 * matched < sites.fewest_nodes)
    return false;
  const bool same_ops = miss.cause != rewrite::Miss::Cause::Op &&
                        miss.cause != rewrite::Miss::Cause::Input &&
                        miss.cause != rewrite::Miss::Cause::Binding;
  return same_ops ? matched >= 2 && 3 * matched >= sites.fewest_nodes
                  : matched >= 4 && matched + 1 >= sites.fewest_nodes;
}

/// Such a rule tidies up around a fusion, and its misses are nothing that a user could mend.
bool is_small_shipped_step(const lang::Definition& rule, const NearMissWatch::Sites& sites) {
  return sites.fewest_nodes < kLargeFusion && !lang::name_as_built_in(*rule.span.source).empty();
}

/// Tries rules and changes nothing.
class Prober {
 public:
  Prober(Graph& graph, const OpSet& ops, const Evaluator& evaluator)
      : graph_(graph),
        evaluator_(evaluator),
        builder_(graph, ops, &evaluator),
        interpreter_(builder_),
        matcher_(interpreter_, nullptr) {}

  /// Empty if the pattern and its guards match.
  std::optional<rewrite::Miss> match(const lang::Definition& rule, Node& root) {
    const uint32_t nodes = graph_.node_id_limit(), values = graph_.value_id_limit();
    rewrite::Miss miss;
    matcher_.record_misses(&miss);
    lang::Frame frame(rule.variables.size());
    const bool matches = matcher_.match_rule(rule, root, frame, [] { return true; });
    graph_.truncate(nodes, values);
    return matches ? std::nullopt : std::optional(std::move(miss));
  }

  rewrite::Miss probe(const lang::Definition& rule, Node& root) {
    if (std::optional<rewrite::Miss> miss = match(rule, root)) return std::move(*miss);
    // A rewriter takes a pass over the graph, and is seldom needed.
    if (!applier_) {
      applier_.emplace(rewriter_.emplace(graph_, builder_.ops(), evaluator_,
                                         worklist_.emplace(graph_, no_rules_, std::nullopt)));
      worklist_->pop();  // the matcher's watches need an item to belong to
    }
    rewrite::Miss miss;
    applier_->apply(
        rule, root, [](const rewrite::Rewrite&) { return false; }, &miss);
    return miss;
  }

 private:
  Graph& graph_;
  const Evaluator& evaluator_;
  Builder builder_;
  lang::Interpreter interpreter_;
  rewrite::Matcher matcher_;
  rewrite::RuleIndex no_rules_{{}, lang::Phase::Fuse, lang::Phase::Fuse};
  std::optional<rewrite::Worklist> worklist_;
  std::optional<rewrite::Rewriter> rewriter_;
  std::optional<rewrite::RuleApplier> applier_;
};

/// A graph's nodes by op, and a way to try rules at them.
struct SearchSpace {
  SearchSpace(Graph& graph, const OpSet& ops, const Evaluator& evaluator)
      : prober(graph, ops, evaluator) {
    for (uint32_t id = 0; id < graph.node_id_limit(); ++id) {
      Node& node = graph.node_at(id);
      if (node.is_removed()) continue;
      std::vector<Node*>& same_op = roots[node.op.index()];
      if (same_op.size() < kMostRootsPerOp) same_op.push_back(&node);
    }
  }

  Prober prober;
  std::unordered_map<uint32_t, std::vector<Node*>> roots;
};

/// A look at the graph in the midst of its rewriting, which costs far less than a copy to search
/// later. It may err only toward true.
bool may_have_near_miss(const lang::Definition& rule, const NearMissWatch::Sites& sites,
                        SearchSpace& space) {
  bool found = false;
  // These comparisons are no part of the rewrite that is under way.
  Presumption({}, {}).leans([&] {
    for (const OpName op : sites.root_ops) {
      found = found || std::ranges::any_of(space.roots[op.index()], [&](Node* root) {
                const std::optional<rewrite::Miss> miss = space.prober.match(rule, *root);
                return !miss || is_narrow(*miss, sites);
              });
    }
  });
  return found;
}

/// Without the nodes that the rewrite has drafted, which nothing reads yet.
std::shared_ptr<Graph> copy_before(const rewrite::Rewrite& rewrite) {
  auto copy = std::make_shared<Graph>(rewrite.graph.clone());
  const std::vector<Node*> nodes = copy->sorted_nodes();
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (std::ranges::none_of((*node)->outputs(), &Value::is_read)) copy->remove_node(**node);
  }
  return copy;
}

}  // namespace

void NearMissWatch::end_turns_before(const rewrite::Rewrite& rewrite) {
  if (&rewrite.graph != &model_.graph || rewrite.graph.node_count() > kMostCopiedNodes) return;
  std::shared_ptr<Graph> copy;
  std::optional<SearchSpace> space;
  for (auto& [rule, sites] : sites_) {
    if (sites.has_had_turn || sites.count < kHitsPerMiss || sites.fewest_nodes < kLargeFusion)
      continue;
    if (rewrite.rule.rank.phase == rule->rank.phase && rewrite.rule.rank <= rule->rank) continue;
    sites.has_had_turn = true;
    if (!space) space.emplace(model_.graph, model_.ops, evaluator_);
    sites.missed_none = !may_have_near_miss(*rule, sites, *space);
    if (sites.missed_none) continue;
    if (!copy) copy = copy_before(rewrite);
    sites.after_turn = copy;
  }
}

bool NearMissWatch::approve(const rewrite::Rewrite& rewrite) {
  if (rewrite.rule.rank.phase != lang::Phase::Simplify) end_turns_before(rewrite);
  if (rewrite.rule.rank.phase == lang::Phase::Fuse) {
    Sites& sites = sites_[&rewrite.rule];
    ++sites.count;
    sites.after_turn = nullptr;
    sites.missed_none = false;
    sites.fewest_nodes = std::min(sites.fewest_nodes, rewrite.matched.size());
    const OpName op = rewrite.matched[0]->op;
    if (std::ranges::count(sites.root_ops, op) == 0) sites.root_ops.push_back(op);
  }
  return !next_ || next_->approve(rewrite);
}

std::vector<std::string> NearMissWatch::warnings(const rewrite::RewriteStats& stats) const {
  std::unordered_map<const Graph*, SearchSpace> spaces;
  std::vector<std::string> warnings;
  for (const rewrite::RuleStats& fusion : stats.rules) {
    const auto found = sites_.find(fusion.rule);
    if (fusion.hits < kHitsPerMiss || found == sites_.end() || found->second.fewest_nodes < 2)
      continue;
    const Sites& sites = found->second;
    if (sites.missed_none || is_small_shipped_step(*fusion.rule, sites)) continue;
    Graph& graph = sites.after_turn ? *sites.after_turn : model_.graph;
    SearchSpace& space = spaces.try_emplace(&graph, graph, model_.ops, evaluator_).first->second;
    MissGroups misses;
    for (const OpName op : sites.root_ops) {
      for (Node* root : space.roots[op.index()]) {
        if (misses.count() * kHitsPerMiss > fusion.hits) break;
        const rewrite::Miss miss = space.prober.probe(*fusion.rule, *root);
        if (is_narrow(miss, sites)) misses.add(*root, miss);
      }
    }
    if (misses.count() == 0 || misses.count() * kHitsPerMiss > fusion.hits) continue;
    const MissGroups::Group nearest = misses.sorted()[0];
    warnings.push_back(fmt::format(
        "warning: '{}' took {} and narrowly missed {}: {}\n{}", fusion.rule->name,
        counted(fusion.hits, "site"), misses.count(), list_some(nearest.roots, misses.count()),
        lang::render({lang::Severity::Note, nearest.miss.span, nearest.miss.reason})));
  }
  return warnings;
}

}  // namespace rw::explain
