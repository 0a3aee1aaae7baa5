#include "verify/model/fixed_draws.h"

#include <algorithm>

#include "engine/ops/fold.h"

namespace rw::verify {
namespace {

void collect_draws(const OpSet& ops, const Graph& graph, std::vector<Node*>& draws) {
  for (Node* node : graph.sorted_nodes()) {
    for (const Graph* subgraph : node->subgraphs()) collect_draws(ops, *subgraph, draws);
    if (node->subgraphs().empty() && ops.find(node->op) && !is_deterministic(ops, *node) &&
        !node->attributes.find("seed") && std::ranges::any_of(node->outputs(), &Value::is_read))
      draws.push_back(node);
  }
}

std::vector<Node*> unseeded_draws(const Model& model) {
  std::vector<Node*> draws;
  collect_draws(model.ops, model.graph, draws);
  return draws;
}

}  // namespace

FixedDraws::FixedDraws(const Model& original) {
  for (const Node* node : unseeded_draws(original))
    draws_.push_back({node->op, node->output()->name});
}

bool FixedDraws::fix(Model& model) const {
  std::vector<Node*> open = unseeded_draws(model);
  if (std::ranges::any_of(open, [&](const Node* node) { return model.ops.has_own_body(*node); }))
    return false;
  std::vector<bool> is_taken(draws_.size());
  // First by name, then by op, and then in order.
  for (const int alike : {2, 1, 0}) {
    std::erase_if(open, [&](Node* node) {
      for (size_t i = 0; i < draws_.size(); ++i) {
        if (is_taken[i] || (alike > 0 && draws_[i].op != node->op) ||
            (alike > 1 && draws_[i].name != node->output()->name))
          continue;
        is_taken[i] = true;
        const int64_t seed = static_cast<int64_t>(i) + 7919;
        const bool is_whole =
            model.ops.find(node->op)->find_attribute("seed")->kind == AttributeKind::Int;
        node->attributes.set("seed",
                             is_whole ? Attribute(seed) : Attribute(static_cast<float>(seed)));
        return true;
      }
      return false;
    });
  }
  return open.empty();
}

}  // namespace rw::verify
