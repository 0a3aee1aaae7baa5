// Infers a whole model, with the bounds that its nodes put on the sizes of its inputs.

#include <algorithm>

#include "engine/graph/dim_polynomial.h"
#include "engine/ops/infer.h"
#include "engine/ops/inference.h"
#include "engine/ops/input_dims.h"

namespace rw {
namespace {

using BoundsByName = std::map<std::string, Bounds>;

/// By node id: whether an output depends on the node. Any other need never run.
std::vector<bool> needed_nodes(const Graph& graph, const std::vector<Node*>& nodes) {
  std::vector<bool> needed(graph.node_id_limit());
  const auto need = [&](const Value* value) {
    if (value && value->producer()) needed[value->producer()->id()] = true;
  };
  for (const GraphOutput& output : graph.outputs()) need(output.value);
  for (size_t i = nodes.size(); i-- > 0;) {
    if (needed[nodes[i]->id()]) std::ranges::for_each(nodes[i]->operands(), need);
  }
  return needed;
}

/// Bounds each symbol of a sum such as `past + seq` that is at most `high`.
void learn_upper_bounds(Dim size, int64_t high, BoundsByName& bounds) {
  const Dim slack = Dim(high) - size.bounds().low;
  if (size.bounds().low == INT64_MIN || !slack.is_constant() || slack.value() < 0) return;
  for (const DimTerm& term : terms_of(size)) {
    if (term.factors.size() != 1 || term.coefficient < 1) continue;
    const DimAtom& atom = *term.factors[0];
    const auto found = bounds.find(atom.name);
    const Dim most = Dim(atom.bounds.low) + slack.value() / term.coefficient;
    if (found == bounds.end() || !most.is_constant() || most.value() <= found->second.low) continue;
    found->second.high = std::min(found->second.high, most.value());
  }
}

/// Raises the bound of the one symbol in `size` past the values that leave it under `low`.
void learn_lower_bound(Dim size, int64_t low, BoundsByName& bounds) {
  constexpr int64_t kLargestTried = 4096;
  const std::vector<Dim> symbols = size.symbols();
  const auto found = symbols.size() == 1 ? bounds.find(*symbols[0].symbol_name()) : bounds.end();
  if (found == bounds.end()) return;
  Bounds& range = found->second;
  for (int64_t tried = range.low; tried < std::min(range.high, kLargestTried); ++tried) {
    const auto value = size.evaluate([&](const std::string&) { return std::optional(tried); });
    if (value && *value < low) continue;
    range.low = tried;
    return;
  }
}

BoundsByName input_bounds(const Graph& graph) {
  std::map<std::string, Dim> symbols;
  for (const Value* input : graph.inputs()) collect_symbols(*input, symbols);
  BoundsByName bounds;
  for (const auto& [name, symbol] : symbols) bounds[name] = symbol.bounds();
  return bounds;
}

}  // namespace

std::map<std::string, Bounds> infer_model(Model& model) {
  Graph& graph = model.graph;
  const std::vector<Node*> nodes = graph.sorted_nodes();
  type_inputs(graph, graph.assumptions);
  std::vector<SizeRequirement> requirements;
  for (Node* node : nodes) infer_in_scope({model.ops, 0, &requirements}, *node);
  BoundsByName learned = input_bounds(graph);
  if (requirements.empty()) return learned;

  const std::vector<bool> needed = needed_nodes(graph, nodes);
  for (const auto& [node, size, range] : requirements) {
    if (!needed[node->id()]) continue;
    if (range.high < INT64_MAX) learn_upper_bounds(size, range.high, learned);
    if (range.low > 0) learn_lower_bound(size, range.low, learned);
  }
  DimAssumptions known = graph.assumptions;
  bool has_learned = false;
  for (const auto& [symbol, range] : learned) has_learned |= known.add({{symbol}, range});
  if (!has_learned) return learned;
  type_inputs(graph, known);
  for (Node* node : nodes) infer_node(model.ops, *node);
  return learned;
}

}  // namespace rw
