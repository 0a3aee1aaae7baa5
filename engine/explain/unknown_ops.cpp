#include "engine/explain/unknown_ops.h"

#include <map>
#include <set>

#include "engine/base/text.h"
#include "engine/graph/walk.h"
#include "engine/lang/analysis.h"
#include "engine/ops/expand.h"
#include "engine/passes/opsets/upgrade.h"

namespace rw::explain {
namespace {

/// An unknown op, and what lies in its shadow.
struct Blocker {
  const Node* first = nullptr;
  int64_t blocked_roots = 0;
};

std::string declaration_for(const Node& node) {
  std::vector<std::string> parameters;
  for (size_t slot = 0; slot < node.inputs().size(); ++slot)
    parameters.push_back(fmt::format("x{}{}", slot, node.input(slot) ? "" : "?"));
  for (const auto& entry : node.attributes)
    parameters.push_back(printable(entry.first) + " = none");
  const std::vector<std::string> results(
      node.outputs().size(), node.input(0) ? "opaque(x0.dtype, x0.shape)" : "opaque(f32, [])");
  return fmt::format("foreign op {}({}) {{ output {} }}", printable(node.op.str()),
                     join(parameters, ", "), join(results, ", "));
}

void find_blockers(const OpSet& ops, const Graph& graph, const std::set<std::string>& roots,
                   std::map<std::string, Blocker>& blockers) {
  // By value: the unknown op because of which it has no shape.
  std::vector<Blocker*> causes(graph.value_id_limit());
  for (const Node* node : graph.sorted_nodes()) {
    for (const Graph* subgraph : node->subgraphs()) find_blockers(ops, *subgraph, roots, blockers);
    Blocker* cause = nullptr;
    for (const Value* input : node->inputs()) cause = input && !cause ? causes[input->id()] : cause;
    const bool is_fusible = roots.contains(node->op.str()) || has_trait(node->op, Trait::Product);
    if (cause && is_fusible) ++cause->blocked_roots;
    if (!ops.find(node->op) || (!cause && ops.is_unknown(*node))) {
      cause = &blockers[node->op.str()];
      if (!cause->first) cause->first = node;
    }
    for (const Value* result : node->outputs())
      causes[result->id()] = result->type.shape ? nullptr : cause;
  }
}

}  // namespace

std::vector<std::string> advise_on_unknown_ops(const Model& model, const Rules& rules) {
  bool has_unknown = false;
  for_each_node(model.graph, [&](const Node& node) { has_unknown |= model.ops.is_unknown(node); });
  if (!has_unknown) return {};
  std::set<std::string> roots;
  for (const lang::Definition* rule : rules) {
    if (rule->rank.phase != lang::Phase::Fuse) continue;
    for (const OpName op : lang::top_ops(*lang::root_clause(*rule).pattern).ops)
      roots.insert(op.str());
  }
  std::map<std::string, Blocker> blockers;
  find_blockers(model.ops, model.graph, roots, blockers);
  std::vector<std::string> messages;
  for (const auto& [op, blocker] : blockers) {
    const Node& node = *blocker.first;
    if (model.ops.find(node.op)) {
      const Refusable<Graph> body = try_expand_node(model.ops, node);
      messages.push_back(fmt::format("warning: {} is left as an unknown op: {}", describe(node),
                                     body ? "its result has no type" : body.refusal().reason));
    } else if (blocker.blocked_roots > 0 && !op.starts_with(passes::kUnconvertedPrefix)) {
      messages.push_back(
          fmt::format("warning: the op '{}' is unknown, so {} after it that rules could fuse {} no "
                      "shape. Give it "
                      "a body in a .rw file, or just its results' types:\n  {}",
                      printable(op), counted(blocker.blocked_roots, "node"),
                      blocker.blocked_roots == 1 ? "has" : "have", declaration_for(node)));
    }
  }
  return messages;
}

}  // namespace rw::explain
