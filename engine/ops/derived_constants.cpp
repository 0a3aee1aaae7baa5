#include "engine/ops/derived_constants.h"

#include <algorithm>

#include "engine/ops/constant_pool.h"

namespace rw {
namespace {

const Value* largest_constant(const Node& node) {
  const Value* largest = nullptr;
  for (const Value* input : node.inputs()) {
    if (input && !input->is_constant) return nullptr;
    if (input && (!largest || input->tensor.byte_size() > largest->tensor.byte_size()))
      largest = input;
  }
  return largest;
}

bool is_same_constant(const Tensor& seen, const Value* input) {
  if (!seen || !input) return !seen && !input;
  if (seen.byte_size() <= ConstantPool::kMostBytes) return seen == input->tensor;
  return seen.shares_bytes_with(input->tensor) && seen.sizes() == input->tensor.sizes();
}

}  // namespace

std::vector<Value*> DerivedConstants::find(const Graph& graph, const Node& node) const {
  const Value* key = folds_.empty() ? nullptr : largest_constant(node);
  if (!key) return {};
  const auto is_alive = [&](const Result& result) {
    return result.id < graph.value_id_limit() &&
           is_same_constant(result.tensor, &graph.value_at(result.id));
  };
  for (auto [entry, last] = folds_.equal_range(key->id()); entry != last; ++entry) {
    const Fold& fold = entry->second;
    if (fold.op != node.op || fold.results.size() != node.outputs().size() ||
        !std::ranges::equal(fold.inputs, node.inputs(), is_same_constant) ||
        fold.attributes != node.attributes || !std::ranges::all_of(fold.results, is_alive)) {
      continue;
    }
    std::vector<Value*> values;
    for (const Result& result : fold.results) values.push_back(&graph.value_at(result.id));
    return values;
  }
  return {};
}

std::vector<Value*> DerivedConstants::add(Graph& graph, const Node& node,
                                          std::vector<Tensor> results) {
  std::vector<Value*> values;
  values.reserve(results.size());
  for (Tensor& result : results) values.push_back(graph.add_constant(std::move(result)));
  const Value* key = largest_constant(node);
  if (!key) return values;
  Fold& fold = folds_.emplace(key->id(), Fold{node.op, node.attributes})->second;
  for (const Value* input : node.inputs()) fold.inputs.push_back(input ? input->tensor : Tensor());
  for (const Value* value : values) fold.results.push_back({value->id(), value->tensor});
  return values;
}

}  // namespace rw
