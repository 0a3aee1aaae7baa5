#include "engine/ops/input_dims.h"

#include <algorithm>
#include <set>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/graph/walk.h"

namespace rw {
namespace {

/// "seq in 1..512, the same in ids and mask". `main` has the inputs.
std::string spell_assumptions(const Graph& graph, const Graph& main) {
  constexpr size_t kMostShown = 3;
  const std::vector<InputDim> dims = input_dims(main);
  return printable(join(graph.assumptions.groups(), "; ", [&](const DimGroup& group) {
    std::string name = group.symbols[0];
    std::vector<std::string> inputs;
    for (const InputDim& dim : dims) {
      if (graph.assumptions.find(dim.symbol) != graph.assumptions.find(group.symbols[0])) continue;
      name = dim.name;
      inputs.push_back(main.inputs()[dim.input]->name);
    }
    const auto [low, high] = group.bounds;
    std::string text = high != INT64_MAX ? fmt::format("{} in {}..{}", name, low, high)
                       : low > 0         ? fmt::format("{} >= {}", name, low)
                                         : name;
    const int64_t count = std::ssize(inputs),
                  namesakes = std::ranges::count(dims, name, &InputDim::name);
    if (namesakes < 2) return text;
    if (count == namesakes) return text + ", the same in every input";
    inputs.resize(std::min(inputs.size(), kMostShown));
    return text + (count > 1 ? ", the same in " : ", in ") + list_some(inputs, count);
  }));
}

}  // namespace

std::vector<InputDim> input_dims(const Graph& graph) {
  std::vector<InputDim> dims;
  std::set<std::string_view> seen;
  for (size_t place = 0; place < graph.inputs().size(); ++place) {
    const Value& input = *graph.inputs()[place];
    const Type& type = declared_type(input);
    for (int axis = 0; axis < type.rank(); ++axis) {
      const Dim dim = (*type.shape)[axis];
      const std::string* name = dim.is_opaque() ? nullptr : dim.symbol_name();
      if (!name) continue;
      const bool is_first = seen.insert(*name).second;
      dims.push_back({is_first ? *name : fmt::format("{}@{}[{}]", *name, input.name, axis), *name,
                      place, axis});
    }
  }
  return dims;
}

std::map<std::string, std::vector<std::string>> symbols_by_name(const Graph& graph) {
  std::map<std::string, std::vector<std::string>> symbols;
  for (InputDim& dim : input_dims(graph)) symbols[dim.name].push_back(std::move(dim.symbol));
  return symbols;
}

void type_inputs(Graph& graph, const DimAssumptions& assumptions) {
  const std::vector<InputDim> dims = input_dims(graph);
  auto next = dims.begin();
  const auto unbounded = [](Dim symbol) {
    return symbol.is_opaque() ? symbol : Dim::symbol(*symbol.symbol_name(), kAnySize);
  };
  for (size_t place = 0; place < graph.inputs().size(); ++place) {
    Value& input = *graph.inputs()[place];
    Type type = declared_type(input);
    bool keeps_names = true;
    for (int axis = 0; axis < type.rank(); ++axis) {
      Dim& dim = (*type.shape)[axis];
      if (next == dims.end() || next->input != place || next->axis != axis) {
        dim = assumptions.apply(dim.substitute(unbounded));
        continue;
      }
      dim = assumptions.apply(Dim::symbol(next->symbol, kAnySize));
      keeps_names &= dim.symbol_name() && *dim.symbol_name() == next->name;
      ++next;
    }
    input.declared = keeps_names ? nullptr : std::make_shared<Type>(declared_type(input));
    input.type = std::move(type);
  }
}

void map_dims(Value& value, absl::FunctionRef<Dim(Dim)> map) {
  for (std::optional<std::vector<Dim>>* dims : {&value.type.shape, &value.elements}) {
    if (!*dims) continue;
    for (Dim& dim : **dims) dim = dim.is_constant() ? dim : map(dim);
  }
}

void collect_symbols(const Value& value, std::map<std::string, Dim>& symbols) {
  for (const std::optional<std::vector<Dim>>* dims : {&value.type.shape, &value.elements}) {
    if (!*dims) continue;
    for (const Dim dim : **dims) {
      for (const Dim symbol : dim.symbols()) {
        if (!symbol.is_opaque()) symbols.emplace(*symbol.symbol_name(), symbol);
      }
    }
  }
}

std::vector<SavedAssumption> saved_assumptions(const Graph& graph) {
  std::vector<SavedAssumption> saved;
  if (graph.assumptions.empty()) return saved;
  const auto by_name = symbols_by_name(graph);
  for (DimGroup& group : graph.assumptions.groups()) {
    std::string key = group.symbols[0];
    const auto named = by_name.find(key);
    const bool is_whole = named == by_name.end()
                              ? group.symbols.size() == 1
                              : std::ranges::is_permutation(group.symbols, named->second);
    if (is_whole) group.symbols.clear();
    saved.push_back({std::move(key), std::move(group)});
  }
  return saved;
}

void restore_assumptions(Graph& graph, const std::vector<SavedAssumption>& saved) {
  if (saved.empty()) return;
  const auto by_name = symbols_by_name(graph);
  for (auto [key, group] : saved) {
    const auto named = by_name.find(key);
    if (group.symbols.empty() && named != by_name.end()) group.symbols = named->second;
    if (group.symbols.empty()) group.symbols = {key};
    graph.assumptions.add(group);
  }
}

std::string describe_assumptions(const Graph& graph) {
  std::string text;
  if (!graph.assumptions.empty())
    text = fmt::format("assumes: {}\n", spell_assumptions(graph, graph));
  for_each_node(graph, [&](const Node& node) {
    for (const auto& [name, attribute] : node.attributes) {
      const auto* branch = std::get_if<Subgraph>(&attribute);
      if (!branch || (*branch)->assumptions.empty()) continue;
      text += fmt::format("assumes in the {} of {}: {}\n", printable(name), describe(node),
                          spell_assumptions(**branch, graph));
    }
  });
  return text;
}

}  // namespace rw
