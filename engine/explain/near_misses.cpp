#include "engine/explain/near_misses.h"

#include <algorithm>

#include "engine/base/text.h"
#include "engine/explain/miss_groups.h"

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
  bool has_roots = false;
  for (uint32_t id = 0; id < model.graph.node_id_limit() && !roots.empty(); ++id) {
    Node& node = model.graph.node_at(id);
    const auto found = node.is_removed() ? roots.end() : roots.find(node.op.index());
    if (found == roots.end() || found->second.size() == kMostRootsPerOp) continue;
    found->second.push_back(&node);
    has_roots = true;
  }
  if (!has_roots) return {};

  const std::vector<size_t> no_levels;
  Worklist worklist(
      model.graph, 1, [&](OpName) -> auto& { return no_levels; }, std::nullopt);
  Rewriter rewriter(model.graph, model.ops, evaluator, worklist);
  RuleApplier applier(rewriter);
  std::vector<std::string> warnings;
  for (const RuleStats& fusion : fusions) {
    const Sites& sites = sites_.at(fusion.rule);
    MissGroups misses;
    for (const OpName op : sites.root_ops) {
      for (Node* root : roots[op.index()]) {
        if (misses.count() * kHitsPerMiss > fusion.hits) break;
        Miss miss;
        applier.apply(
            *fusion.rule, *root, [](const Rewrite&) { return false; }, &miss);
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
