#include "engine/explain/near_misses.h"

#include <algorithm>

#include "engine/base/text.h"
#include "engine/explain/miss_groups.h"
#include "engine/rewrite/rule_index.h"

namespace rw {
namespace {

/// With more misses than one to this many hits, they are another kind of layer and no accident.
constexpr int64_t kHitsPerMiss = 3;
constexpr size_t kMostRootsPerOp = 2000;

bool is_narrow(const Miss& miss, const NearMissWatch::Sites& sites) {
  const auto matched = static_cast<size_t>(std::max(miss.matched_nodes, 0));
  const bool same_ops = miss.cause != Miss::Cause::Op && miss.cause != Miss::Cause::Input &&
                        miss.cause != Miss::Cause::Binding;
  return same_ops ? matched >= 2 && 3 * matched >= sites.fewest_nodes
                  : matched >= 4 && matched + 1 >= sites.fewest_nodes;
}

/// Tries rules and changes nothing.
class Prober {
 public:
  Prober(Model& model, const Evaluator& evaluator)
      : model_(model),
        evaluator_(evaluator),
        builder_(model.graph, model.ops, &evaluator),
        interpreter_(builder_),
        matcher_(interpreter_, nullptr) {}

  Miss probe(const lang::Definition& rule, Node& root) {
    const uint32_t nodes = model_.graph.node_id_limit(), values = model_.graph.value_id_limit();
    Miss miss;
    matcher_.record_misses(&miss);
    lang::Frame frame(rule.variables.size());
    const bool matches = matcher_.match_rule(rule, root, frame, [] { return true; });
    model_.graph.truncate(nodes, values);
    if (!matches) return miss;
    // A rewriter takes a pass over the graph, and is seldom needed.
    if (!applier_) {
      applier_.emplace(rewriter_.emplace(model_.graph, model_.ops, evaluator_, worklist_));
      worklist_.pop();  // the matcher's watches need an item to belong to
    }
    miss = {};
    applier_->apply(
        rule, root, [](const Rewrite&) { return false; }, &miss);
    return miss;
  }

 private:
  Model& model_;
  const Evaluator& evaluator_;
  Builder builder_;
  lang::Interpreter interpreter_;
  Matcher matcher_;
  RuleIndex no_rules_{{}, lang::Phase::Fuse, lang::Phase::Fuse};
  Worklist worklist_{model_.graph, no_rules_, std::nullopt};
  std::optional<Rewriter> rewriter_;
  std::optional<RuleApplier> applier_;
};

}  // namespace

bool NearMissWatch::approve(const Rewrite& rewrite) {
  if (rewrite.rule.phase == lang::Phase::Fuse) {
    Sites& sites = sites_[&rewrite.rule];
    sites.fewest_nodes = std::min(sites.fewest_nodes, rewrite.matched.size());
    const OpName op = rewrite.matched[0]->op;
    if (std::ranges::count(sites.root_ops, op) == 0) sites.root_ops.push_back(op);
  }
  return !next_ || next_->approve(rewrite);
}

std::vector<std::string> NearMissWatch::warnings(Model& model, const RewriteStats& stats,
                                                 const Evaluator& evaluator) const {
  std::vector<RuleStats> fusions;
  std::unordered_map<uint32_t, std::vector<Node*>> roots;
  for (const RuleStats& rule : stats.rules) {
    const auto sites = sites_.find(rule.rule);
    if (rule.hits < kHitsPerMiss || sites == sites_.end() || sites->second.fewest_nodes < 2)
      continue;
    fusions.push_back(rule);
    for (const OpName op : sites->second.root_ops) roots[op.index()];
  }
  for (uint32_t id = 0; id < model.graph.node_id_limit() && !roots.empty(); ++id) {
    Node& node = model.graph.node_at(id);
    const auto found = node.is_removed() ? roots.end() : roots.find(node.op.index());
    if (found == roots.end() || found->second.size() == kMostRootsPerOp) continue;
    found->second.push_back(&node);
  }

  Prober prober(model, evaluator);
  std::vector<std::string> warnings;
  for (const RuleStats& fusion : fusions) {
    const Sites& sites = sites_.at(fusion.rule);
    MissGroups misses;
    for (const OpName op : sites.root_ops) {
      for (Node* root : roots[op.index()]) {
        if (misses.count() * kHitsPerMiss > fusion.hits) break;
        const Miss miss = prober.probe(*fusion.rule, *root);
        if (is_narrow(miss, sites)) misses.add(*root, miss);
      }
    }
    if (misses.count() == 0 || misses.count() * kHitsPerMiss > fusion.hits) continue;
    const MissGroups::Group nearest = misses.sorted()[0];
    warnings.push_back(fmt::format("warning: '{}' took {} and narrowly missed {}: {}\n{}",
                                   fusion.rule->name, counted(fusion.hits, "site"), misses.count(),
                                   list_some(nearest.roots, misses.count()),
                                   nearest.miss.span.report("note", nearest.miss.reason)));
  }
  return warnings;
}

}  // namespace rw
