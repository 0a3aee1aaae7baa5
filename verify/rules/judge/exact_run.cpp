#include "verify/rules/judge/exact_run.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/base/error.h"
#include "engine/base/random.h"
#include "engine/base/refusable.h"
#include "engine/ops/fold.h"

namespace rw::verify {
namespace {

Tensor converted(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  return Tensor::from_numbers(dtype, tensor.sizes(), tensor.numbers());
}

bool fits_integer_type(const Tensor& numbers, DType dtype) {
  const double limit = std::ldexp(1, dtype_bits(dtype) - is_signed(dtype));
  return std::ranges::all_of(numbers.numbers(), [&](double number) {
    // In f64, a number just below the lowest i64 rounds to it.
    return number < limit && number > (is_signed(dtype) ? -limit - 1 : -1);
  });
}

class ExactRun {
 public:
  ExactRun(const FlatGraph& graph, const ExactOptions& options)
      : graph_(graph), options_(options) {}

  ExactResult run(const NamedTensors& inputs) {
    std::vector<Tensor> values = graph_.start(inputs);
    for (int slot = 0; slot < std::ssize(values); ++slot) values[slot] = widen(values[slot], slot);
    for (const FlatGraph::Step& step : graph_.steps) {
      const std::vector<Tensor> operands = operands_of(step, values),
                                results = compute(step, operands);
      check_floats(step, operands, results);
      check_integers(step, operands);
      // A Cast gives exactly what it should, so only its operand is in doubt.
      for (size_t i = 0; i < results.size(); ++i)
        values[step.results[i]] = widen(results[i], step.results[i], step.op == "Cast");
    }
    result_.outputs = graph_.outputs_among(values);
    return result_;
  }

 private:
  DType dtype_of(int slot) const { return graph_.slots[slot].dtype; }

  /// Small round numbers are exact, so that ties and zeros stay what they are.
  Tensor widen(const Tensor& tensor, int slot, bool is_exact = false) const {
    if (!is_float(tensor.dtype())) return tensor;
    if (options_.nudge == 0 || is_exact) return converted(tensor, DType::F64);
    const bool rounded = graph_.slots[slot].is_constant;
    const double step =
        std::max(std::abs(options_.nudge), rounded ? dtype_epsilon(tensor.dtype()) : 0);
    const double least = rounded && tensor.dtype() == DType::F16 ? 0x1p-24 : 0;
    std::vector<double> numbers = tensor.numbers();
    for (double& number : numbers) {
      const bool is_round = std::abs(number) <= 64 && std::fmod(number, 0.25) == 0;
      if (!std::isfinite(number) || (is_round && !graph_.slots[slot].may_be_folded)) continue;
      Random random(std::bit_cast<uint64_t>(number) + options_.seed * 0x10001 + slot * 0x101);
      const double sign = (random.below(2) == 0) == (options_.nudge > 0) ? 1 : -1;
      number += sign * (0.5 + random.uniform() / 2) * std::max(step * std::abs(number), least);
    }
    return Tensor::from_numbers(DType::F64, tensor.sizes(), numbers);
  }

  std::vector<Tensor> compute(const FlatGraph::Step& step, std::vector<Tensor> operands) const {
    const DType dtype = dtype_of(step.results[0]);
    if (step.op.is_any({"Cast", "CastLike"}) && is_float(dtype) &&
        is_computable(operands[0].dtype())) {
      const bool rounds = is_narrowing(graph_, step, options_.epsilon_in_use);
      return {converted(operands[0], rounds ? dtype : DType::F64)};
    }
    if (!step.op.is_any({"QuantizeLinear", "DynamicQuantizeLinear", "BitCast"})) {
      // The op may not take f64.
      if (auto wide = refusing_bad_input([&] { return run_step(step, operands); })) return *wide;
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i]) operands[i] = converted(operands[i], dtype_of(step.inputs[i]));
    }
    return run_step(step, operands);
  }

  void check_floats(const FlatGraph::Step& step, std::span<const Tensor> operands,
                    std::span<const Tensor> results) {
    if (!std::ranges::all_of(operands, is_finite)) return;
    const bool finite = std::ranges::all_of(results, is_finite);
    result_.is_defined &= finite || operands.empty() || step.op == "ConstantOfShape";
    if (const DType dtype = dtype_of(step.results[0]); is_float(dtype)) {
      // The margin spares a mask's lowest float with a score added to it.
      result_.is_extreme |= std::ranges::any_of(results[0].numbers(), [&](double number) {
        return std::abs(number) / 1.001 > dtype_max(dtype);
      });
    }
    if (step.op.is_any({"Exp", "Sinh", "Cosh", "Pow", "Mul"})) {
      result_.is_extreme |= std::ranges::any_of(results[0].numbers(), [&](double number) {
        return std::abs(number) > 1e150 || (step.op == "Exp" && number < 1e-150);
      });
    }
  }

  void check_integers(const FlatGraph::Step& step, std::vector<Tensor> operands) {
    const DType dtype = dtype_of(step.results[0]);
    if (!is_integer(dtype)) return;
    if (step.op.is_any({"Cast", "CastLike"}) && is_float(operands[0].dtype()))
      result_.is_defined &= fits_integer_type(operands[0], dtype);
    if (step.op.is_any({"Div", "Mod"}))
      result_.is_defined &= std::ranges::count(operands[1].numbers(), 0) == 0;
    const bool has_data_only = step.op != "CumSum" && !step.op.str().starts_with("Reduce");
    if (!may_overflow(step.op) || (options_.wrapping & dtype_bit(dtype))) return;
    for (Tensor& operand : std::span(operands).first(has_data_only ? operands.size() : 1)) {
      if (operand) operand = converted(operand, DType::F64);
    }
    if (!fits_integer_type(run_step(step, operands)[0], dtype))
      result_.overflowed_bits = dtype_bits(dtype);
  }

  const FlatGraph& graph_;
  const ExactOptions& options_;
  ExactResult result_;
};

}  // namespace

ExactResult run_exactly(const FlatGraph& graph, const NamedTensors& inputs,
                        const ExactOptions& options) {
  return ExactRun(graph, options).run(inputs);
}

bool may_overflow(OpName op) {
  return op.is_any({"Add", "Sub", "Mul", "Div", "Pow", "Neg", "Abs", "MatMul", "Gemm", "CumSum"}) ||
         (op.str().starts_with("Reduce") && !op.is_any({"ReduceMax", "ReduceMin"}));
}

bool is_narrowing(const FlatGraph& graph, const FlatGraph::Step& step, double epsilon_in_use) {
  if (!step.op.is_any({"Cast", "CastLike"})) return false;
  const DType from = graph.slots[step.inputs[0]].dtype, to = graph.slots[step.results[0]].dtype;
  return is_float(to) && dtype_epsilon(to) > epsilon_in_use &&
         (!is_float(from) || dtype_epsilon(to) > dtype_epsilon(from));
}

}  // namespace rw::verify
