#include "engine/ops/fold.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "engine/base/error.h"
#include "engine/ops/expand.h"

namespace rw {
namespace {

constexpr size_t kFoldSlackBytes = 4 << 10;
constexpr size_t kRequestedSlackBytes = 1 << 20;
constexpr size_t kRequestedGrowth = 8;
constexpr size_t kDeferredBytes = 256 << 10;
/// A recipe that writes this many times its result's size is computed once, and kept. A chain in
/// which each step reads the last twice would otherwise take exponential time.
constexpr size_t kMostWorkPerByte = 32;
constexpr size_t kMostExpressionNodes = 16;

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

/// For the results of the last of `nodes`, which together read only constants.
size_t allowed_bytes(std::span<const Node* const> nodes, FoldBudget budget) {
  // For each constant, how many of its uses these are.
  std::unordered_map<const Value*, size_t> uses;
  for (const Node* node : nodes) {
    for (const Value* input : node->inputs()) {
      if (input && input->is_constant) ++uses[input];
    }
  }
  size_t bytes = 0;
  for (const auto& [input, count] : uses) {
    const bool freed = input->kind() == Value::Kind::Constant && !input->is_output() &&
                       count == input->uses().size();
    if (freed || budget == FoldBudget::Requested) bytes += input->tensor.byte_size();
  }
  if (budget == FoldBudget::NoGrowth) return bytes + kFoldSlackBytes;
  // A vector, such as a bias, may be long. A broadcast to more axes is what blows a model up.
  return bytes * kRequestedGrowth +
         (nodes.back()->output()->type.rank() <= 1 ? kRequestedSlackBytes : kFoldSlackBytes);
}

/// Empty if some result's size follows from the data.
std::optional<size_t> result_bytes(const Node& node) {
  size_t bytes = 0;
  for (const Value* result : node.outputs()) {
    const std::optional<Sizes> sizes = result->type.sizes();
    if (!sizes) return std::nullopt;
    bytes += byte_count(result->type.dtype, *sizes);
  }
  return bytes;
}

std::vector<Tensor> fold_within(const OpSet& ops, const Evaluator& evaluator, const Node& node,
                                size_t allowed, HeldResults* held = nullptr);

/// The outputs of a graph with no open input. Each step may take `allowed` bytes, or its own
/// budget.
std::vector<Tensor> fold_graph(const OpSet& ops, const Evaluator& evaluator, const Graph& graph,
                               size_t allowed) {
  for (const Node* step : graph.sorted_nodes()) {
    const size_t own = allowed_bytes({&step, 1}, FoldBudget::Requested);
    std::vector<Tensor> tensors = fold_from_elements(*step);
    if (tensors.empty()) tensors = fold_within(ops, evaluator, *step, std::max(allowed, own));
    if (tensors.empty()) return {};
    for (Value* result : step->outputs()) {
      result->tensor = std::move(tensors[result->index()]);
      result->is_constant = true;
    }
  }
  std::vector<Tensor> results;
  for (const GraphOutput& output : graph.outputs()) results.push_back(output.value->tensor);
  return results;
}

/// Adds the node to `nodes` after those that it reads. False if one reads more than constants.
bool collect_expression(const Node& node, std::vector<const Node*>& nodes, size_t depth = 0) {
  if (std::ranges::count(nodes, &node) > 0) return true;
  if (nodes.size() + depth >= kMostExpressionNodes || !node.subgraphs().empty()) return false;
  for (const Value* input : node.inputs()) {
    if (!input || input->is_constant) continue;
    if (!input->producer() || !collect_expression(*input->producer(), nodes, depth + 1))
      return false;
  }
  nodes.push_back(&node);
  return true;
}

Graph copy_expression(std::span<const Node* const> nodes) {
  Graph graph;
  std::unordered_map<const Value*, Value*> copies;
  for (const Node* node : nodes) {
    std::vector<Value*> inputs;
    for (const Value* input : node->inputs()) {
      if (input && input->is_constant) copies[input] = graph.add_constant(input->tensor);
      inputs.push_back(copies[input]);
    }
    const Node& copy = *graph.add_node(node->op, inputs, node->attributes, node->outputs().size());
    for (const Value* result : node->outputs())
      copy_facts(*result, *(copies[result] = copy.output(result->index())));
  }
  for (const Value* result : nodes.back()->outputs()) graph.add_output(copies[result]);
  return graph;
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
  /// `written` is the size of all the results.
  size_t work(size_t written) const {
    for (const Tensor& input : inputs) written += input.pending_work();
    return written;
  }
  Tensor defer(size_t index, DType dtype, Sizes sizes, size_t work) const {
    return Tensor::derived(
        dtype, std::move(sizes), [*this, index] { return run()[index]; }, work);
  }
};

bool is_cheap_to_repeat(const Tensor& tensor) {
  return tensor.pending_work() <= kMostWorkPerByte * tensor.byte_size();
}

size_t total_bytes(std::span<const Tensor> tensors) {
  size_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += tensor.byte_size();
  return bytes;
}

std::vector<Tensor> evaluate_checked(const Recipe& recipe, const Node& node, HeldResults* held) {
  std::vector<Tensor> results = recipe.run();
  const bool computes = node.op != "ConstantOfShape";  // that one only repeats its attribute
  if (computes && !std::ranges::all_of(results, is_finite) &&
      std::ranges::all_of(recipe.inputs, is_finite)) {
    fail("{} of finite constants is not finite in {}", node.op.str(),
         dtype_name(results[0].dtype()));
  }
  const size_t work = recipe.work(total_bytes(results));
  for (size_t i = 0; i < results.size(); ++i) {
    const size_t bytes = results[i].byte_size();
    if (bytes <= kDeferredBytes || results[i].dtype() == DType::String) continue;
    const Tensor deferred = recipe.defer(i, results[i].dtype(), results[i].sizes(), work);
    if (held) held->add(deferred, results[i]);
    if (held || is_cheap_to_repeat(deferred)) results[i] = deferred;
  }
  return results;
}

/// Nothing if the recipe is too costly to repeat for one of its results.
std::vector<Tensor> defer_unevaluated(const Recipe& recipe, const Node& node, size_t work) {
  std::vector<Tensor> results;
  for (const Value* result : node.outputs()) {
    const Sizes sizes = *result->type.sizes();
    if (work > kMostWorkPerByte * byte_count(result->type.dtype, sizes)) return {};
    results.push_back(recipe.defer(result->index(), result->type.dtype, sizes, work));
  }
  return results;
}

bool reads_only_constants(const Node& node) {
  return std::ranges::all_of(node.inputs(),
                             [](const Value* input) { return !input || input->is_constant; });
}

std::vector<Tensor> fold_within(const OpSet& ops, const Evaluator& evaluator, const Node& node,
                                size_t allowed, HeldResults* held) {
  const auto has_numbers = [&](const Value* result) {
    const DType dtype = result->type.dtype;
    return is_computable(dtype) ||
           (node.op == "Cast" && (dtype == DType::I4 || dtype == DType::U4));
  };
  if (!reads_only_constants(node) || !node.subgraphs().empty() || !is_deterministic(ops, node) ||
      has_trait(node.op, Trait::Quantizes) || !std::ranges::all_of(node.outputs(), has_numbers)) {
    return {};
  }
  const std::optional<size_t> bytes = result_bytes(node);
  // Where the size follows from the data, only ops that cannot run away with memory are tried.
  if (bytes ? *bytes > allowed : !has_trait(node.op, Trait::Filters)) return {};
  if (ops.has_own_body(node)) return fold_graph(ops, evaluator, expand_node(ops, node), allowed);
  if (has_trait(node.op, Trait::View)) {
    return {node.input(0)->tensor.reshaped(*node.output()->type.sizes())};
  }
  if (!evaluator.supports(node.op)) return {};

  Recipe recipe{&evaluator, node.op, {}, node.attributes, node.outputs().size()};
  for (const Value* input : node.inputs())
    recipe.inputs.push_back(input ? input->tensor : Tensor());
  std::vector<Tensor> results;
  if (bytes > kDeferredBytes && has_trait(node.op, Trait::Rearranges))
    results = defer_unevaluated(recipe, node, recipe.work(*bytes));
  if (results.empty()) results = evaluate_checked(recipe, node, held);
  return total_bytes(results) <= allowed ? results : std::vector<Tensor>();
}

}  // namespace

void HeldResults::add(const Tensor& derived, const Tensor& computed) {
  constexpr size_t kRecent = 4;
  derived.hold(computed);
  tensors_.push_back(derived);
  if (tensors_.size() <= kRecent) return;
  const Tensor& older = tensors_[tensors_.size() - 1 - kRecent];
  if (is_cheap_to_repeat(older)) older.let_go();
}

void HeldResults::settle(absl::FunctionRef<bool(const Tensor&)> is_used) {
  for (const Tensor& tensor : tensors_)
    is_used(tensor) && !is_cheap_to_repeat(tensor) ? tensor.keep() : tensor.let_go();
  tensors_.clear();
}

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
  if (ops.is_unknown(node) || schema->random) return false;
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
                              FoldBudget budget, HeldResults* held) {
  if (std::vector<Tensor> known = fold_from_elements(node); !known.empty()) return known;
  if (!reads_only_constants(node)) return {};
  return fold_within(ops, evaluator, node, allowed_bytes(std::array{&node}, budget), held);
}

std::vector<Tensor> fold_expression(const OpSet& ops, const Evaluator& evaluator, const Node& root,
                                    FoldBudget budget) {
  std::vector<const Node*> nodes;
  if (!collect_expression(root, nodes)) return {};
  const size_t allowed = allowed_bytes(nodes, FoldBudget::Requested);
  for (const Node* node : nodes) {
    const size_t most = node == &root ? allowed_bytes(nodes, budget) : allowed;
    const auto is_numeric = [](const Value* result) { return is_computable(result->type.dtype); };
    if (!std::ranges::all_of(node->outputs(), is_numeric) ||
        result_bytes(*node).value_or(SIZE_MAX) > most)
      return {};
    // A step that others read stays, and so do its constants.
    const auto is_shared = [&](const Value* result) {
      return result->is_output() || std::ranges::any_of(result->uses(), [&](Use use) {
               return std::ranges::count(nodes, use.node) == 0;
             });
    };
    if (budget == FoldBudget::NoGrowth && node != &root &&
        std::ranges::any_of(node->outputs(), is_shared) && result_bytes(root) > kFoldSlackBytes)
      return {};
  }
  return fold_graph(ops, evaluator, copy_expression(nodes), allowed);
}

}  // namespace rw
