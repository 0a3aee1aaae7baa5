#include "verify/rules/judge/flat_graph.h"

#include <algorithm>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/ops/builder.h"
#include "engine/ops/expand.h"
#include "engine/ops/fold.h"

namespace rw::verify {
namespace {

constexpr int64_t kMaxFlatElements = 1 << 18;

void check_small(const Type& type) {
  const std::optional<Sizes> sizes = type.sizes();
  if (sizes && element_count(*sizes) > kMaxFlatElements)
    throw TooLarge(to_string(type) + " is too large");
}

int64_t cost_of(const FlatGraph::Step& step, std::span<const Tensor> operands,
                const Tensor& result) {
  constexpr int64_t kProductsPerElement = 4;
  if (!result) return 0;
  const bool sums =
      step.op.is_any({"MatMul", "MatMulInteger", "Attention"}) && operands[1].rank() >= 2;
  return result.count() * (1 + (sums ? operands[1].sizes().end()[-2] / kProductsPerElement : 0));
}

class Flattener {
 public:
  Flattener(FlatGraph& flat, const OpSet& ops, const FoldLog& log, const OpSet* formulas)
      : flat_(flat), ops_(ops), log_(log), formulas_(formulas) {}

  int add_slot(FlatGraph::Slot slot) {
    flat_.slots.push_back(std::move(slot));
    return static_cast<int>(flat_.slots.size()) - 1;
  }

  /// The slots of the graph's outputs, given those of its inputs.
  std::vector<int> add_graph(const Graph& graph, std::span<const int> inputs) {
    std::vector<int> slots(graph.value_id_limit(), -1), outputs;
    for (size_t i = 0; i < inputs.size(); ++i) slots[graph.inputs()[i]->id()] = inputs[i];
    const auto slot_of = [&](const Value* value) {
      if (value && slots[value->id()] < 0)
        slots[value->id()] = add_constant(value->tensor, log_.folds().size());
      return value ? slots[value->id()] : -1;
    };
    for (const Node* node : graph.sorted_nodes()) {
      std::vector<int> operands;
      for (const Value* input : node->inputs()) operands.push_back(slot_of(input));
      const std::vector<int> results = add_node(*node, std::move(operands));
      for (const Value* result : node->outputs()) slots[result->id()] = results[result->index()];
    }
    for (const GraphOutput& output : graph.outputs()) outputs.push_back(slot_of(output.value));
    return outputs;
  }

 private:
  Refusable<Graph> formula_of(const Node& node) const {
    if (!formulas_ || has_trait(node.op, Trait::Exact)) return Refusal();
    Node plain = node;
    const Schema& standard = *ops_.find(node.op);
    if (standard.body) return try_expand_node(ops_, node);
    plain.op = "formula." + node.op.str();
    const Schema* formula = formulas_->find(plain.op);
    if (!formula || node.inputs().size() > formula->inputs.size()) return Refusal();
    for (const auto& [name, value] : node.attributes) {
      // BatchNormalization's momentum counts only in training.
      if (!formula->find_attribute(name) && name != "momentum" &&
          standard.find_attribute(name)->default_value != value)
        return Refusal();
    }
    return try_expand_node(*formulas_, plain);
  }

  std::vector<int> add_node(const Node& node, std::vector<int> operands) {
    const Refusable<Graph> body = ops_.has_own_body(node) || !log_.supports(node.op)
                                      ? expand_node(ops_, node)
                                      : formula_of(node);
    if (body) {
      std::erase(operands, -1);
      return add_graph(*body, operands);
    }
    FlatGraph::Step step{node.op, node.attributes, std::move(operands)};
    for (const Value* result : node.outputs()) {
      check_small(result->type);
      step.is_sized &= result->type.sizes().has_value();
      step.results.push_back(add_slot({result->type.dtype}));
    }
    flat_.is_random |= !is_deterministic(ops_, node);
    return flat_.steps.emplace_back(std::move(step)).results;
  }

  /// Only the first `folds` entries of the log can have computed it.
  int add_constant(const Tensor& tensor, size_t folds) {
    bool may_be_folded = false;
    for (size_t i = 0; i < folds && is_float(tensor.dtype()); ++i) {
      const FoldLog::Fold& fold = log_.folds()[i];
      const auto result = std::ranges::find_if(
          fold.results, [&](const Tensor& other) { return other.shares_bytes_with(tensor); });
      may_be_folded |= std::ranges::count(fold.results, tensor) > 0;
      if (result == fold.results.end()) continue;
      FlatGraph::Step step{fold.op, fold.attributes};
      for (const Tensor& input : fold.inputs)
        step.inputs.push_back(input ? add_constant(input, i) : -1);
      for (const Tensor& other : fold.results) step.results.push_back(add_slot({other.dtype()}));
      const int slot = step.results[result - fold.results.begin()];
      flat_.steps.push_back(std::move(step));
      return result->sizes() == tensor.sizes() ? slot : add_reshape(slot, tensor);
    }
    return add_slot({tensor.dtype(), tensor, true, may_be_folded});
  }

  int add_reshape(int slot, const Tensor& like) {
    const int shape = add_constant(Tensor::list(like.sizes()), 0),
              result = add_slot({like.dtype()});
    flat_.steps.push_back({"Reshape", {{"allowzero", int64_t{1}}}, {slot, shape}, {result}});
    return result;
  }

  FlatGraph& flat_;
  const OpSet& ops_;
  const FoldLog& log_;
  const OpSet* formulas_;
};

}  // namespace

FlatGraph::FlatGraph(const Graph& graph, const OpSet& ops, const FoldLog& log,
                     const OpSet* formulas) {
  Flattener flattener(*this, ops, log, formulas);
  std::vector<int> given;
  for (const Value* input : graph.inputs()) {
    given.push_back(flattener.add_slot({input->type.dtype, input->tensor}));
    inputs.push_back({input->name, given.back()});
  }
  for (const int slot : flattener.add_graph(graph, given))
    outputs.push_back({graph.outputs()[outputs.size()].value->name, slot});
}

double FlatGraph::epsilon_in_use() const {
  double epsilon = 0;
  for (const Port& output : outputs) {
    const DType dtype = slots[output.slot].dtype;
    if (is_float(dtype)) epsilon = std::max(epsilon, dtype_epsilon(dtype));
  }
  return epsilon;
}

std::vector<Tensor> FlatGraph::start(const NamedTensors& given) const {
  std::vector<Tensor> values;
  values.reserve(slots.size());
  for (const Slot& slot : slots) values.push_back(slot.tensor);
  for (const Port& input : inputs) {
    const auto found = std::ranges::find(given, input.name, &NamedTensor::name);
    if (found != given.end()) values[input.slot] = found->tensor;
    if (!values[input.slot]) fail("the input '{}' is missing", printable(input.name));
  }
  return values;
}

std::vector<Tensor> FlatGraph::run(const NamedTensors& given) const {
  std::vector<Tensor> values = start(given);
  element_total = 0;
  for (const Step& step : steps) {
    const std::vector<Tensor> operands = operands_of(step, values);
    std::vector<Tensor> results = run_step(step, operands);
    element_total += cost_of(step, operands, results[0]);
    for (size_t i = 0; i < results.size(); ++i) values[step.results[i]] = std::move(results[i]);
  }
  return outputs_among(values);
}

std::vector<Tensor> FlatGraph::outputs_among(const std::vector<Tensor>& values) const {
  std::vector<Tensor> tensors;
  tensors.reserve(outputs.size());
  for (const Port& output : outputs) tensors.push_back(values[output.slot]);
  return tensors;
}

std::vector<Tensor> operands_of(const FlatGraph::Step& step, const std::vector<Tensor>& values) {
  std::vector<Tensor> operands;
  operands.reserve(step.inputs.size());
  for (const int slot : step.inputs) operands.push_back(slot < 0 ? Tensor() : values[slot]);
  return operands;
}

std::vector<Tensor> run_step(const FlatGraph::Step& step, std::span<const Tensor> operands) {
  if (!step.is_sized && has_trait(step.op, Trait::SizedByValues)) {
    Graph scratch;
    std::vector<Value*> constants;
    for (const Tensor& operand : operands)
      constants.push_back(operand ? scratch.add_constant(operand) : nullptr);
    check_small(
        Builder(scratch, standard_ops()).call(step.op, constants, step.attributes, 1)[0]->type);
  }
  // No result shows the size of its scores.
  if (step.op == "Attention" && operands[0].rank() >= 2 && operands[1].rank() >= 2)
    check_small({DType::F32, Shape{operands[0].sizes().end()[-2], operands[1].sizes().end()[-2]}});
  std::vector<Tensor> results =
      reference_evaluator().evaluate(step.op, operands, step.attributes, step.results.size());
  if (!step.is_sized && results[0]) check_small(type_of(results[0]));
  return results;
}

}  // namespace rw::verify
