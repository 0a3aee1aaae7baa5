#include "engine/ops/dim_survey.h"

#include <algorithm>
#include <unordered_map>

#include "engine/base/error.h"
#include "engine/base/refusable.h"
#include "engine/graph/walk.h"
#include "engine/ops/infer.h"
#include "engine/ops/inference.h"
#include "engine/ops/input_dims.h"

namespace rw {
namespace {

/// The arithmetic on sizes that gives an If its condition, as a graph of its own.
class ConditionCopy {
 public:
  /// `holders` are the nodes that enclose the If, the outermost first.
  ConditionCopy(const Value& condition, std::span<const Node* const> holders) {
    graph_.add_output(copy(condition, holders));
    for (const Value* leaf : graph_.inputs()) collect_symbols(*leaf, symbols);
  }

  /// Whether the condition is known once `change` has been applied to each symbol.
  bool is_known_with(const OpSet& ops, absl::FunctionRef<Dim(Dim)> change) const {
    Graph trial = graph_.clone();
    for (Value* leaf : trial.inputs())
      map_dims(*leaf, [&](Dim dim) { return dim.substitute(change); });
    for (Node* node : trial.sorted_nodes()) infer_in_scope({ops, 1}, *node);
    const auto& elements = trial.outputs()[0].value->elements;
    return elements && std::ranges::all_of(*elements, &Dim::is_constant);
  }

  std::map<std::string, Dim> symbols;

 private:
  static constexpr size_t kMostValues = 256;

  Value* copy(const Value& value, std::span<const Node* const> holders) {
    if (value.kind() == Value::Kind::Capture && !holders.empty())
      return copy(*holders.back()->captures()[value.index()], holders.first(holders.size() - 1));
    Value*& known = copies_[&value];
    if (known) return known;
    const Node* node = value.producer();
    if (!node || !value.elements || !node->subgraphs().empty() || copies_.size() > kMostValues) {
      known = graph_.add_input("", {});
      copy_facts(value, *known);
      return known;
    }
    std::vector<Value*> inputs;
    for (const Value* input : node->inputs())
      inputs.push_back(input ? copy(*input, holders) : nullptr);
    const Node& step = *graph_.add_node(node->op, inputs, node->attributes, node->outputs().size());
    return known = step.output(value.index());
  }

  Graph graph_;
  std::unordered_map<const Value*, Value*> copies_;
};

/// Infers a region once, and ties two dims of one name as soon as a node brings them together.
class Surveyor {
 public:
  Surveyor(const Region& region, const DimSurvey* outer, DimSurvey& survey)
      : region_(region), survey_(survey), typed_at_(region.graph.value_id_limit()) {
    survey.candidates = region.graph.assumptions;
    region.type_sources(survey.candidates);
    given_ = region.symbols();
    for (const auto& [name, symbol] : given_) survey.candidates.add({{name}, symbol.bounds()});
    if (outer) survey.candidates.add(outer->candidates);
    for (const std::string& symbol :
         filled_symbols(region.ops, region.sources(), survey.names, false)) {
      if (!survey.maybe_empty.contains(symbol)) survey.candidates.add({{symbol}, kFilled});
    }
    region.type_sources(survey.candidates);
  }

  /// False if an If tests what was taken for granted; the survey must then be made again.
  bool run() {
    survey_.has_known_shape.assign(region_.graph.value_id_limit(), false);
    for (Node* node : region_.graph.sorted_nodes()) {
      infer_until_tied(*node);
      for (const Value* result : node->outputs())
        survey_.has_known_shape[result->id()] = has_known_shape(*result);
      if (!node->attributes.empty()) examine_conditions(*node);
    }
    return !has_objection_;
  }

 private:
  void infer_until_tied(Node& node) {
    const auto meet = [&](Dim a, Dim b) { tie_if_alike(a, b); };
    for (uint32_t before = ties_ + 1; before != ties_;) {
      before = ties_;
      for (Value* operand : node.operands()) {
        if (operand && std::exchange(typed_at_[operand->id()], ties_) != ties_)
          map_dims(*operand, [&](Dim dim) { return survey_.candidates.apply(dim); });
      }
      // A branch is a region of its own.
      if (survey_.names.empty() || node.op == "If") {
        region_.infer(node);
      } else {
        watch_meetings(meet, [&] { region_.infer(node); });
      }
    }
    for (const Value* result : node.outputs()) typed_at_[result->id()] = ties_;
  }

  /// What the dim would be if a name were one size.
  Dim by_name(Dim dim, Bounds bounds) const {
    return dim.substitute([&](Dim symbol) {
      if (symbol.is_opaque()) return symbol;
      return Dim::symbol(name_of(survey_.names, *symbol.symbol_name()), bounds);
    });
  }

  void tie_if_alike(Dim a, Dim b) {
    if (a.is_constant() || b.is_constant() || by_name(a, kAnySize) != by_name(b, kAnySize)) return;
    const std::vector<Dim> left = a.symbols(), right = b.symbols();
    const auto may_tie = [&](Dim symbol, const std::vector<Dim>& others) {
      return !symbol.is_opaque() && std::ranges::count(others, symbol) == 0 &&
             !survey_.maybe_unequal.contains(*symbol.symbol_name());
    };
    for (const Dim x : left) {
      for (const Dim y : right) {
        if (may_tie(x, right) && may_tie(y, left) && by_name(x, kAnySize) == by_name(y, kAnySize))
          ties_ += survey_.candidates.add({{*x.symbol_name(), *y.symbol_name()}}) ? 1 : 0;
      }
    }
  }

  void examine_conditions(const Node& node) {
    if (node.op == "If") examine(ConditionCopy(*node.input(0), holders_));
    for (const Graph* subgraph : node.subgraphs()) {
      holders_.push_back(&node);
      for (const Node* inner : subgraph->sorted_nodes()) examine_conditions(*inner);
      holders_.pop_back();
    }
  }

  /// A model that asks whether a dim is empty, or whether two are equal, expects either answer.
  void examine(const ConditionCopy& condition) {
    if (condition.symbols.empty()) return;
    const OpSet& ops = region_.ops;
    if (!condition.is_known_with(ops, [](Dim symbol) { return symbol; })) {
      if (survey_.names.empty() ||
          !condition.is_known_with(ops, [&](Dim symbol) { return by_name(symbol, kFilled); }))
        return;
      for (const auto& [name, symbol] : condition.symbols) {
        const auto is_namesake = [&, &own = name](const auto& other) {
          return other.first != own &&
                 name_of(survey_.names, other.first) == name_of(survey_.names, own);
        };
        if (std::ranges::any_of(condition.symbols, is_namesake))
          object(name, survey_.maybe_unequal);
      }
      return;
    }
    std::set<std::string> emptied;
    const auto with_emptied = [&](Dim symbol) {
      const bool may_be_empty = !symbol.is_opaque() && emptied.contains(*symbol.symbol_name());
      return may_be_empty ? Dim::symbol(*symbol.symbol_name(), {0, symbol.bounds().high}) : symbol;
    };
    for (const auto& [name, symbol] : condition.symbols) {
      const auto given = given_.find(name);
      if (given == given_.end() || given->second.bounds().low > 0) continue;
      emptied.insert(name);
      if (condition.is_known_with(ops, with_emptied)) continue;
      emptied.erase(name);
      object(name, survey_.maybe_empty);
    }
  }

  /// To an assumption on the symbol, and on those that are tied to it.
  void object(const std::string& symbol, std::set<std::string>& objections) {
    const DimGroup* group = survey_.candidates.find(symbol);
    for (const std::string& tied : group ? group->symbols : std::vector{symbol})
      has_objection_ |= objections.insert(tied).second;
  }

  const Region& region_;
  DimSurvey& survey_;
  /// The symbols as they are without any candidate.
  std::map<std::string, Dim> given_;
  uint32_t ties_ = 0;
  /// By value id: how many ties its type reflects.
  std::vector<uint32_t> typed_at_;
  std::vector<const Node*> holders_;
  bool has_objection_ = false;
};

/// A group that holds a dim which may be empty is not filled, whatever its other dims suggest.
DimAssumptions without_objections(const DimSurvey& survey) {
  DimAssumptions kept;
  for (DimGroup& group : survey.candidates.groups()) {
    const auto may_be_empty = [&](const std::string& symbol) {
      return survey.maybe_empty.contains(symbol);
    };
    if (group.bounds.low == 1 && std::ranges::any_of(group.symbols, may_be_empty))
      group.bounds.low = 0;
    kept.add(group);
  }
  return kept;
}

}  // namespace

std::map<std::string, Dim> Region::symbols() const {
  std::map<std::string, Dim> found;
  for (const Value* source : sources()) collect_symbols(*source, found);
  return found;
}

void Region::type_sources(const DimAssumptions& assumptions) const {
  holder ? type_captures(*holder, graph, assumptions) : type_inputs(graph, assumptions);
}

void Region::infer(Node& node) const { infer_in_scope({ops, holder ? 1 : 0}, node); }

bool Region::assume(const DimAssumptions& more) const {
  if (!graph.assumptions.add(more)) return false;
  // A branch names its symbols as they were, so it must hear when they are tied to others.
  for_each_node(graph, [&](const Node& node) {
    for (Graph* branch : node.subgraphs()) {
      if (!branch->assumptions.empty()) branch->assumptions.add(more);
    }
  });
  return true;
}

DimSurvey survey_dims(const Region& region, const DimSurvey* outer) {
  DimSurvey survey;
  if (outer) {
    survey = {.names = outer->names,
              .maybe_empty = outer->maybe_empty,
              .maybe_unequal = outer->maybe_unequal};
  } else {
    for (InputDim& dim : input_dims(region.graph)) {
      if (dim.symbol != dim.name) survey.names.emplace(std::move(dim.symbol), std::move(dim.name));
    }
  }
  const auto surveyed = refusing_bad_input([&] {
    for (bool stands = false; !stands;) stands = Surveyor(region, outer, survey).run();
    survey.candidates = without_objections(survey);
  });
  if (!surveyed) {
    // No run can satisfy these. If the graph is at fault, plain inference says so.
    survey.candidates = {};
    survey.has_known_shape.assign(region.graph.value_id_limit(), false);
  }
  return survey;
}

void infer_as_suggested(Model& model) {
  std::vector<std::pair<Graph*, DimAssumptions>> own{{&model.graph, model.graph.assumptions}};
  for_each_node(model.graph, [&](const Node& node) {
    for (Graph* branch : node.subgraphs()) own.emplace_back(branch, branch->assumptions);
  });
  const Region region{model.ops, model.graph};
  region.assume(survey_dims(region, nullptr).candidates);
  infer_model(model);
  for (auto& [graph, assumptions] : own) graph->assumptions = std::move(assumptions);
}

}  // namespace rw
