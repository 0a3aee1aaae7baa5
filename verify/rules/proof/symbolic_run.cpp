#include "verify/rules/proof/symbolic_run.h"

#include <algorithm>

#include "engine/base/error.h"
#include "engine/base/text.h"

namespace rw::verify {
namespace {

Tensor symbolic_like(const Tensor& tensor, auto term_at) {
  if (tensor.count() > kMostSymbolicElements) fail("too large to prove");
  Tensor symbolic = Tensor::allocate(DType::I64, tensor.sizes());
  for (int64_t i = 0; i < tensor.count(); ++i) symbolic.mutable_data<Term>()[i] = term_at(i);
  return symbolic;
}

/// Whether the op only moves this input's elements into its results. The term of 0 is 0, so
/// padding is right too.
bool is_moved(const FlatGraph::Step& step, size_t slot) {
  if (step.op.is_any({"ScatterND", "ScatterElements"}))
    return slot != 1 && step.attributes.get_or<std::string>("reduction", "none") == "none";
  if (step.op == "Pad" && slot == 2) return true;
  return (slot == 0 || step.op == "Concat") &&
         (has_trait(step.op, Trait::Moves) || step.op == "Trilu");
}

std::optional<std::vector<Tensor>> run_movement(const SymbolicStep& call) {
  if (!is_moved(call.step, 0)) return std::nullopt;
  std::vector<Tensor> operands = call.operands;
  for (size_t slot = 0; slot < operands.size(); ++slot) {
    if (is_moved(call.step, slot)) continue;
    if (call.reach_of(slot) != Reach::Literals) return std::nullopt;
    operands[slot] = call.sampled_operands[slot];
  }
  return run_step(call.step, operands);
}

/// Each result is some function of the op, its attributes and all the elements that it reads.
std::vector<Tensor> run_unknown(const SymbolicStep& call) {
  Terms& t = call.terms;
  Term whole = t.unknown(call.step.op.str(), {}, 0);
  for (const AttributeSpec& spec : standard_ops().find(call.step.op)->attributes) {
    const Attribute* value = call.step.attributes.find(spec.name);
    if (!value || *value == spec.default_value) continue;
    const auto* real = std::get_if<float>(value);
    whole = real ? t.unknown(spec.name, {whole, call.numbers.read(*real, DType::F32)}, 0)
                 : t.unknown(spec.name + to_string(*value), {whole}, 0);
  }
  for (const Tensor& operand : call.operands) {
    whole = t.unknown(operand ? to_string(std::span(operand.sizes())) : "absent", {whole}, 0);
    for (int64_t i = 0; i < operand.count(); ++i)
      whole = t.unknown("and", {whole, operand.data<Term>()[i]}, 0);
  }
  std::vector<Tensor> results;
  for (const Tensor& sampled : call.sampled_results) {
    const Term result =
        t.unknown(dtype_name(sampled.dtype()), {whole, t.integer(std::ssize(results))}, 0);
    results.push_back(symbolic_like(sampled, [&](int64_t i) {
      return t.unknown("element", {result, t.integer(i)},
                       is_computable(sampled.dtype()) ? sampled.number(i) : 0);
    }));
  }
  return results;
}

/// Whether the results at the instance's numbers are the results at any.
bool is_settled(const SymbolicStep& call) {
  if (has_trait(call.step.op, Trait::ReadsShape)) return true;
  for (size_t slot = 0; slot < call.operands.size(); ++slot) {
    if (call.reach_of(slot) != Reach::Literals) return false;
  }
  const auto has_floats = [](const Tensor& tensor) { return is_float(tensor.dtype()); };
  return call.step.op.is_any({"Constant", "ConstantOfShape", "EyeLike", "Range"}) ||
         std::ranges::none_of(call.sampled_results, has_floats);
}

}  // namespace

Reach SymbolicStep::reach_of(size_t slot) const {
  Reach widest = Reach::Literals;
  for (int64_t i = 0; i < operands[slot].count(); ++i)
    widest = std::max(widest, terms.reach(operands[slot].data<Term>()[i]));
  return widest;
}

SymbolicRun::SymbolicRun(const NamedTensors& inputs, Terms& terms, NumberReader& numbers)
    : inputs_(inputs), terms_(terms), numbers_(numbers) {
  for (const NamedTensor& input : inputs) {
    variables_.push_back({input.name, symbolic_like(input.tensor, [&](int64_t i) {
                            const Term term = terms.variable(input.tensor.number(i), Reach::Inputs);
                            return input.tensor.dtype() == DType::Bool ? terms.truth(term) : term;
                          })});
  }
}

Tensor SymbolicRun::read(const Tensor& constant) {
  const DType dtype = constant.dtype();
  if (!is_computable(dtype)) fail("{} has no terms", dtype_name(dtype));
  return symbolic_like(constant, [&](int64_t i) {
    return is_float(dtype) ? numbers_.read(constant.number(i), dtype)
                           : terms_.integer(constant.integer(i));
  });
}

std::vector<Tensor> SymbolicRun::results_of(const SymbolicStep& call) {
  if (is_settled(call)) {
    std::vector<Tensor> results;
    for (const Tensor& result : call.sampled_results) results.push_back(read(result));
    return results;
  }
  if (std::optional<std::vector<Tensor>> moved = run_movement(call)) return std::move(*moved);
  for (const auto run : {run_elementwise, run_combining}) {
    if (const std::optional<Tensor> result = run(call)) return {*result};
  }
  return run_unknown(call);
}

std::set<std::string> SymbolicRun::assumptions() const {
  std::set<std::string> all = terms_.assumptions;
  for (const auto& [key, step] : steps_) {
    if (step.first.size() == 1) all.insert(step.second.begin(), step.second.end());
  }
  return all;
}

std::vector<Tensor> SymbolicRun::outputs_of(const FlatGraph& graph) {
  std::vector<Tensor> sampled = graph.start(inputs_), symbolic = graph.start(variables_);
  for (size_t slot = 0; slot < symbolic.size(); ++slot) {
    if (graph.slots[slot].is_constant) symbolic[slot] = read(sampled[slot]);
  }
  for (const FlatGraph::Step& step : graph.steps) {
    SymbolicStep call{step,     operands_of(step, symbolic), operands_of(step, sampled), {}, terms_,
                      numbers_, graph.epsilon_in_use()};
    call.sampled_results = run_step(step, call.sampled_operands);
    if (call.sampled_results[0].count() > kMostSymbolicElements) fail("too large to prove");
    std::set<std::string> earlier = std::exchange(terms_.assumptions, {});
    const std::vector<Tensor> results = results_of(call);
    Residue key(stable_hash(step.op.str()));
    for (size_t i = 0; i < results.size(); ++i) {
      sampled[step.results[i]] = call.sampled_results[i];
      symbolic[step.results[i]] = results[i];
      for (const Term term : results[i].integers()) {
        if (call.sampled_results[i].dtype() == DType::Bool) terms_.truth(term);
        key = Residue::hashed(key.bits(), {terms_.residue(term)});
      }
    }
    for (const Tensor& operand : call.operands) {
      for (int64_t i = 0; i < operand.count(); ++i)
        key = Residue::hashed(key.bits(), {terms_.residue(operand.integer(i))});
    }
    steps_[key].first.insert(&graph);
    steps_[key].second.merge(std::exchange(terms_.assumptions, std::move(earlier)));
  }
  return graph.outputs_among(symbolic);
}

}  // namespace rw::verify
