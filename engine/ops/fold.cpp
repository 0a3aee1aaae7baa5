#include "engine/ops/fold.h"

#include <algorithm>

#include "engine/base/error.h"
#include "engine/ops/expand.h"

namespace rw {
namespace {

constexpr size_t kFoldSlackBytes = 4 << 10;
constexpr size_t kRequestedSlackBytes = 1 << 20;
constexpr size_t kRequestedGrowth = 8;
constexpr size_t kDeferredBytes = 256 << 10;

bool is_one_of(OpName op, std::initializer_list<const char*> names) {
  return std::ranges::any_of(names, [&](const char* name) { return op == name; });
}

template <class Bits>
bool none_has_exponent(const Tensor& tensor, Bits all_ones) {
  const Bits* bits = tensor.data<Bits>();
  Bits found = 0;
  for (int64_t i = 0; i < tensor.count(); ++i) found |= (bits[i] & all_ones) == all_ones;
  return found == 0;
}

std::vector<Tensor> fold_from_elements(const Node& node) {
  std::vector<Tensor> tensors;
  for (const Value* result : node.outputs()) {
    if (!result->elements || !std::ranges::all_of(*result->elements, &Dim::is_constant)) return {};
    const std::optional<Sizes> sizes = result->type.sizes();
    if (!sizes) return {};
    tensors.push_back(known_elements(result->type.dtype, *sizes, *result->elements));
  }
  return tensors;
}

size_t allowed_bytes(const Node& node, FoldBudget budget) {
  size_t bytes = 0;
  const auto inputs = node.inputs();
  for (auto place = inputs.begin(); place != inputs.end(); ++place) {
    const Value* input = *place;
    if (!input || std::find(inputs.begin(), place, input) != place) continue;
    const bool freed =
        input->kind() == Value::Kind::Constant && !input->is_output() &&
        std::ranges::all_of(input->uses(), [&](Use use) { return use.node == &node; });
    if (freed || budget == FoldBudget::Requested) bytes += input->tensor.byte_size();
  }
  if (budget == FoldBudget::NoGrowth) return bytes + kFoldSlackBytes;
  // A vector, such as a bias, may be long. A broadcast to more axes is what blows a model up.
  return bytes * kRequestedGrowth +
         (node.output()->type.rank() <= 1 ? kRequestedSlackBytes : kFoldSlackBytes);
}

std::vector<Tensor> fold_through_body(const OpSet& ops, const Evaluator& evaluator,
                                      const Node& node) {
  Graph body = expand_node(ops, node);
  for (const Node* step : body.sorted_nodes()) {
    std::vector<Tensor> tensors = fold_node(ops, evaluator, *step, FoldBudget::Requested);
    if (tensors.empty()) return {};
    for (Value* result : step->outputs()) {
      result->tensor = std::move(tensors[result->index()]);
      result->is_constant = true;
    }
  }
  std::vector<Tensor> results;
  for (const GraphOutput& output : body.outputs()) results.push_back(output.value->tensor);
  return results;
}

/// One evaluation, with all that it needs, so that it can be repeated when its result is saved.
struct Recipe {
  const Evaluator* evaluator;
  OpName op;
  std::vector<Tensor> inputs;
  Attributes attributes;
  size_t result_count;

  std::vector<Tensor> run() const {
    std::vector<Tensor> ready;
    ready.reserve(inputs.size());
    for (const Tensor& input : inputs) ready.push_back(input.resolved());
    return evaluator->evaluate(op, ready, attributes, result_count);
  }
  Tensor defer(size_t index, DType dtype, Sizes sizes) const {
    return Tensor::deferred(dtype, std::move(sizes), [*this, index] { return run()[index]; });
  }
};

std::vector<Tensor> evaluate_checked(const Recipe& recipe, const Node& node) {
  std::vector<Tensor> results = recipe.run();
  const bool computes = node.op != "ConstantOfShape";  // that one only repeats its attribute
  if (computes && !std::ranges::all_of(results, is_finite) &&
      std::ranges::all_of(recipe.inputs, is_finite)) {
    fail("{} of finite constants is not finite in {}", node.op.str(),
         dtype_name(results[0].dtype()));
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const bool large =
        results[i].byte_size() > kDeferredBytes && results[i].dtype() != DType::String;
    if (large) results[i] = recipe.defer(i, results[i].dtype(), results[i].sizes());
  }
  return results;
}

}  // namespace

Tensor known_elements(DType dtype, Sizes sizes, std::span<const Dim> elements) {
  std::vector<int64_t> integers;
  for (const Dim element : elements) integers.push_back(element.value());
  return Tensor::from_integers(dtype, std::move(sizes), integers);
}

bool is_finite(const Tensor& tensor) {
  switch (tensor.dtype()) {
    case DType::F16: return none_has_exponent<uint16_t>(tensor.resolved(), 0x7c00);
    case DType::BF16: return none_has_exponent<uint16_t>(tensor.resolved(), 0x7f80);
    case DType::F32: return none_has_exponent<uint32_t>(tensor.resolved(), 0x7f800000);
    case DType::F64: return none_has_exponent<uint64_t>(tensor.resolved(), 0x7ff0000000000000);
    default: return true;
  }
}

bool is_deterministic(const OpSet& ops, const Node& node) {
  const Schema* schema = ops.find(node.op);
  if (!schema || schema->random) return false;
  if (const Value* training = node.op == "Dropout" ? node.input(2) : nullptr) {
    return training->elements == std::vector<Dim>{0};
  }
  for (const Extension* extension : ops.extensions_on(node)) {
    if (extension->body->random) return false;
  }
  for (const Graph* subgraph : node.subgraphs()) {
    for (const Node* inner : subgraph->sorted_nodes()) {
      if (!is_deterministic(ops, *inner)) return false;
    }
  }
  return true;
}

std::vector<Tensor> fold_node(const OpSet& ops, const Evaluator& evaluator, const Node& node,
                              FoldBudget budget) {
  if (std::vector<Tensor> known = fold_from_elements(node); !known.empty()) return known;
  for (const Value* input : node.inputs()) {
    if (input && !input->is_constant) return {};
  }
  if (!node.subgraphs().empty() || !is_deterministic(ops, node) ||
      is_one_of(node.op, {"QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear"})) {
    return {};
  }

  const size_t allowed = allowed_bytes(node, budget);
  size_t bytes = 0;
  bool sized = true;
  for (const Value* result : node.outputs()) {
    const std::optional<Sizes> sizes = result->type.sizes();
    if (!is_computable(result->type.dtype)) return {};
    if (sizes) bytes += byte_count(result->type.dtype, *sizes);
    sized &= sizes.has_value();
  }
  // Where the size follows from the data, only ops that cannot run away with memory are tried.
  const bool bounded = sized || is_one_of(node.op, {"NonZero", "Unique", "Compress"});
  if (bytes > allowed || !bounded) return {};
  if (ops.has_own_body(node)) return fold_through_body(ops, evaluator, node);
  if (is_one_of(node.op, {"Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity"})) {
    return {node.input(0)->tensor.reshaped(*node.output()->type.sizes())};
  }
  if (!evaluator.supports(node.op)) return {};

  Recipe recipe{&evaluator, node.op, {}, node.attributes, node.outputs().size()};
  for (const Value* input : node.inputs())
    recipe.inputs.push_back(input ? input->tensor : Tensor());
  std::vector<Tensor> results;
  if (bytes > kDeferredBytes && is_one_of(node.op, {"Concat", "Transpose", "Slice", "Split"})) {
    for (const Value* result : node.outputs()) {
      results.push_back(recipe.defer(result->index(), result->type.dtype, *result->type.sizes()));
    }
    return results;
  }
  results = evaluate_checked(recipe, node);
  bytes = 0;
  for (const Tensor& result : results) bytes += result.byte_size();
  return bytes <= allowed ? results : std::vector<Tensor>();
}

}  // namespace rw
