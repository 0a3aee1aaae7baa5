#include "engine/ops/filled_dims.h"

#include <algorithm>

#include "engine/ops/input_dims.h"
#include "engine/ops/use_walk.h"

namespace rw {
namespace {

/// Follows one axis of an input through ops that only move data, to see what reads it.
class AxisReaders {
 public:
  bool concatenated = false;
  bool computed_on = false;

  void follow(UseWalk& walk, const Value& input, int axis) {
    reach(input, axis, input.type.rank());
    while (!pending_.empty() && !computed_on) {
      const Place place = pending_.back();
      pending_.pop_back();
      walk.step(
          *place.value, [&](const Value& same) { reach(same, place.axis, place.rank); },
          [&](Use use) { visit(place, *use.node, use.slot); });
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

  static int transposed_axis(const Place& place, const Node& node) {
    const Ints* perm = node.attributes.get_if<Ints>("perm");
    if (place.axis < 0 || !perm) return place.axis < 0 ? -1 : place.rank - 1 - place.axis;
    return static_cast<int>(std::ranges::find(*perm, place.axis) - perm->begin());
  }

  /// The axis along which the node joins this input to others, if it does.
  static std::optional<int64_t> joined_axis(const Node& node, size_t slot) {
    if (node.op == "Concat") return node.attributes.get_or<int64_t>("axis", 0);
    const Schema* schema = standard_ops().find(node.op);
    return schema && schema->input_at(slot) ? schema->input_at(slot)->joined_axis : std::nullopt;
  }

  void visit(const Place& place, const Node& node, size_t slot) {
    const OpName op = node.op;
    if (has_trait(op, Trait::ReadsShape)) return;
    if (const std::optional<int64_t> axis = joined_axis(node, slot)) {
      const bool along = place.axis < 0 || *axis == place.axis || *axis == place.axis - place.rank;
      (along ? concatenated : computed_on) = true;
    } else if (op == "Transpose") {
      reach_results(node, transposed_axis(place, node), place.rank);
    } else if (slot == 0 &&
               (op == "Identity" || op == "Cast" || has_trait(op, Trait::Rearranges))) {
      reach_results(node, place.axis, place.rank);
    } else if (slot == 0 && has_trait(op, Trait::Moves)) {
      reach_results(node, -1, -1);
    } else {
      computed_on = true;
    }
  }

  std::vector<Place> pending_;
  std::set<std::pair<const Value*, int>> seen_;
};

bool is_read_outside_branches(const Value& value) {
  return std::ranges::any_of(value.uses(), [](const Use& use) {
    return use.node->op != "If" || use.slot < use.node->inputs().size();
  });
}

}  // namespace

std::set<std::string> filled_symbols(const OpSet& ops, std::span<Value* const> sources,
                                     const NamesBySymbol& names, bool enters_branches) {
  UseWalk walk(ops);
  std::map<std::string, AxisReaders> readers;
  std::set<std::string> read, cache_names;
  for (const Value* source : sources) {
    for (int axis = 0; axis < source->type.rank(); ++axis) {
      const Dim dim = (*source->type.shape)[axis];
      // A captured `past + seq` says nothing of `past`.
      if (source->kind() == Value::Kind::Capture && !dim.symbol_name()) continue;
      for (const Dim symbol : dim.symbols()) {
        if (symbol.is_opaque()) continue;
        readers[*symbol.symbol_name()].follow(walk, *source, axis);
        if (enters_branches || is_read_outside_branches(*source))
          read.insert(*symbol.symbol_name());
      }
    }
  }
  for (const auto& [symbol, found] : readers) {
    if (found.concatenated) cache_names.insert(name_of(names, symbol));
  }
  std::erase_if(read, [&](const std::string& symbol) {
    return !readers[symbol].computed_on && cache_names.contains(name_of(names, symbol));
  });
  return read;
}

void assume_by_name(Model& model) {
  Graph& graph = model.graph;
  for (auto& [name, symbols] : symbols_by_name(graph)) graph.assumptions.add({std::move(symbols)});
  type_inputs(graph, graph.assumptions);
  for (const std::string& symbol : filled_symbols(model.ops, graph.inputs(), {}, true))
    graph.assumptions.add({{symbol}, kFilled});
  type_inputs(graph, graph.assumptions);
}

}  // namespace rw
