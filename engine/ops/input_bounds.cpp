// What may be assumed of the sizes of a model's inputs.

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "engine/graph/dim_polynomial.h"
#include "engine/ops/infer.h"
#include "engine/ops/inference.h"

namespace rw {
namespace {

using BoundsByName = std::map<std::string, Bounds>;

/// Follows one axis of an input through ops that only move data, to see what reads it.
class AxisReaders {
 public:
  bool concatenated = false;
  bool computed_on = false;

  void follow(const Value& input, int axis) {
    reach(input, axis, input.type.rank());
    while (!pending_.empty() && !computed_on) {
      const Place place = pending_.back();
      pending_.pop_back();
      for (const Use& use : place.value->uses()) visit(place, *use.node, use.slot);
    }
  }

 private:
  /// The axis is -1 once it has moved to where we cannot say.
  struct Place {
    const Value* value;
    int axis, rank;
  };

  void reach(const Value& value, int axis, int rank) {
    if (seen_.emplace(&value, axis).second) pending_.push_back({&value, axis, rank});
  }

  void reach_results(const Node& node, int axis, int rank) {
    for (const Value* result : node.outputs()) reach(*result, axis, rank);
  }

  void reach_captures(const Place& place, const Node& node, size_t index) {
    for (const Graph* body : node.subgraphs()) {
      for (const Value* capture : body->captures()) {
        if (std::cmp_equal(capture->index(), index)) reach(*capture, place.axis, place.rank);
      }
    }
  }

  static int transposed_axis(const Place& place, const Node& node) {
    const Ints* perm = node.attributes.get_if<Ints>("perm");
    if (place.axis < 0 || !perm) return place.axis < 0 ? -1 : place.rank - 1 - place.axis;
    return static_cast<int>(std::ranges::find(*perm, place.axis) - perm->begin());
  }

  /// The axis along which the node joins this input to others, if it does.
  static std::optional<int64_t> joined_axis(const Node& node, size_t slot) {
    if (node.op == "Concat") return node.attributes.get_or<int64_t>("axis", 0);
    const bool cache = (node.op == "Attention" && (slot == 4 || slot == 5)) ||
                       (node.op == "rw.Attention" && (slot == 8 || slot == 9));
    return cache ? std::optional<int64_t>(2) : std::nullopt;
  }

  void visit(const Place& place, const Node& node, size_t slot) {
    const OpName op = node.op;
    if (op == "Shape" || op == "Size") return;
    if (slot >= node.inputs().size()) {
      reach_captures(place, node, slot - node.inputs().size());
    } else if (const std::optional<int64_t> axis = joined_axis(node, slot)) {
      const bool along = place.axis < 0 || *axis == place.axis || *axis == place.axis - place.rank;
      (along ? concatenated : computed_on) = true;
    } else if (slot == 0 && (op == "Identity" || op == "Cast" || op == "Slice" || op == "Split")) {
      reach_results(node, place.axis, place.rank);
    } else if (op == "Transpose") {
      reach_results(node, transposed_axis(place, node), place.rank);
    } else if (slot == 0 && (op == "Gather" || op == "Squeeze" || op == "Unsqueeze" ||
                             op == "Reshape" || op == "Expand")) {
      reach_results(node, -1, -1);
    } else {
      computed_on = true;
    }
  }

  std::vector<Place> pending_;
  std::set<std::pair<const Value*, int>> seen_;
};

BoundsByName initial_bounds(const Model& model) {
  std::map<std::string, AxisReaders> readers;
  for (const Value* input : model.graph.inputs()) {
    for (int axis = 0; axis < input->type.rank(); ++axis) {
      for (const Dim symbol : (*input->type.shape)[axis].symbols()) {
        if (!symbol.is_opaque()) readers[*symbol.symbol_name()].follow(*input, axis);
      }
    }
  }
  BoundsByName bounds;
  for (const auto& [name, found] : readers) {
    const auto assumed = model.assumptions.find(name);
    const int64_t least = found.concatenated && !found.computed_on ? 0 : 1;
    bounds[name] = assumed != model.assumptions.end() ? assumed->second : Bounds{least, INT64_MAX};
  }
  return bounds;
}

/// A name that is no input's stays, for saving, but unbounded, so that inference distrusts it.
Dim with_bounds(Dim dim, const BoundsByName& bounds) {
  return dim.substitute([&](Dim symbol) {
    if (symbol.is_opaque()) return symbol;
    const auto found = bounds.find(*symbol.symbol_name());
    return Dim::symbol(*symbol.symbol_name(), found == bounds.end() ? Bounds{} : found->second);
  });
}

void bound_declared_types(const Graph& graph, const BoundsByName& bounds) {
  // Models repeat a few dims many times, and substitution is slow.
  std::unordered_map<const DimPolynomial*, Dim> bounded;
  for (std::vector<const Graph*> pending{&graph}; !pending.empty();) {
    const Graph& current = *pending.back();
    pending.pop_back();
    for (uint32_t id = 0; id < current.node_id_limit(); ++id) {
      const Node& node = current.node_at(id);
      for (const Graph* body : node.subgraphs()) pending.push_back(body);
      for (Value* result : node.outputs()) {
        if (!result->declared || !result->declared->shape) continue;
        Type type = *result->declared;
        for (Dim& dim : *type.shape) {
          if (dim.is_constant()) continue;
          const auto [entry, added] = bounded.try_emplace(dim.polynomial());
          if (added) entry->second = with_bounds(dim, bounds);
          dim = entry->second;
        }
        if (type != *result->declared) result->declared = std::make_shared<Type>(std::move(type));
      }
    }
  }
}

std::vector<SizeRequirement> infer_with_bounds(Model& model, const std::vector<Node*>& nodes,
                                               const BoundsByName& bounds) {
  for (Value* input : model.graph.inputs()) {
    if (!input->type.shape) continue;
    for (Dim& dim : *input->type.shape) dim = with_bounds(dim, bounds);
  }
  bound_declared_types(model.graph, bounds);
  std::vector<SizeRequirement> requirements;
  for (Node* node : nodes) infer_in_scope({model.ops, 0, &requirements}, *node);
  return requirements;
}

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

}  // namespace

std::map<std::string, Bounds> infer_model(Model& model) {
  const std::vector<Node*> nodes = model.graph.sorted_nodes();
  BoundsByName initial = initial_bounds(model);
  const std::vector<SizeRequirement> requirements = infer_with_bounds(model, nodes, initial);
  if (requirements.empty()) return initial;

  BoundsByName learned = initial;
  const std::vector<bool> needed = needed_nodes(model.graph, nodes);
  for (const auto& [node, size, range] : requirements) {
    if (!needed[node->id()]) continue;
    if (range.high < INT64_MAX) learn_upper_bounds(size, range.high, learned);
    if (range.low > 0) learn_lower_bound(size, range.low, learned);
  }
  for (auto& [name, range] : learned) {
    if (model.assumptions.contains(name)) range = initial.at(name);
  }
  if (learned != initial) infer_with_bounds(model, nodes, learned);
  return learned;
}

}  // namespace rw
