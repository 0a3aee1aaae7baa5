#include "engine/passes/fix_dims.h"

#include <algorithm>
#include <set>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/graph/walk.h"
#include "engine/ops/input_dims.h"

namespace rw::passes {

namespace {

/// A symbol that has become a number leaves the assumptions, once it is known to meet them.
void release_fixed(DimAssumptions& assumptions, const std::map<std::string, int64_t>& fixed) {
  DimAssumptions rest;
  for (const DimGroup& group : assumptions.groups()) {
    const auto found = fixed.find(group.symbols[0]);
    if (found == fixed.end()) {
      rest.add(group);
    } else if (found->second < group.bounds.low || found->second > group.bounds.high) {
      fail("an earlier rewrite of this model relies on '{}' not being {}", printable(found->first),
           found->second);
    }
  }
  assumptions = std::move(rest);
}

}  // namespace

void fix_dims(Model& model, const std::map<std::string, int64_t>& sizes) {
  if (sizes.empty()) return;
  Graph& graph = model.graph;
  const std::vector<InputDim> dims = input_dims(graph);
  std::set<std::string> names;
  for (const InputDim& dim : dims) names.insert(dim.name);
  for (const auto& [name, size] : sizes) {
    if (!names.contains(name))
      fail("no input has a dim '{}'{}", printable(name),
           suggestion(name, {names.begin(), names.end()}));
  }
  for (Value* input : graph.inputs()) {
    input->type = declared_type(*input);
    input->declared = nullptr;
  }
  std::map<std::string, int64_t> fixed;
  for (const InputDim& dim : dims) {
    const auto size = sizes.find(dim.name);
    if (size != sizes.end())
      (*graph.inputs()[dim.input]->type.shape)[dim.axis] = fixed[dim.symbol] = size->second;
  }
  release_fixed(graph.assumptions, fixed);
  for_each_node(graph, [&](const Node& node) {
    for (Graph* branch : node.subgraphs()) release_fixed(branch->assumptions, fixed);
  });
}

}  // namespace rw::passes
