// The ops on terms that combine many elements into each result.

#include <algorithm>
#include <cmath>

#include "verify/rules/proof/symbolic_step.h"

namespace rw::verify {
namespace {

/// The places of a tensor's elements, grouped so that those of a group differ only on `axes`.
std::vector<Ints> groups_along(const Sizes& sizes, const Ints& axes) {
  std::vector<bool> is_inner(sizes.size());
  for (const int64_t axis : axes) is_inner[checked_axis(axis, sizes.size())] = true;
  int64_t count = 1;
  for (size_t axis = 0; axis < sizes.size(); ++axis) count *= is_inner[axis] ? 1 : sizes[axis];
  std::vector<Ints> groups(count);
  for (int64_t place = 0; place < element_count(sizes); ++place) {
    int64_t group = 0, stride = 1, rest = place;
    for (size_t axis = sizes.size(); axis-- > 0; rest /= sizes[axis]) {
      if (!is_inner[axis])
        group += rest % sizes[axis] * std::exchange(stride, stride * sizes[axis]);
    }
    groups[group].push_back(place);
  }
  return groups;
}

std::vector<Term> terms_at(const Tensor& symbolic, const Ints& places) {
  std::vector<Term> terms;
  for (const int64_t place : places) terms.push_back(symbolic.data<Term>()[place]);
  return terms;
}

Term reduced(Terms& t, OpName op, std::vector<Term> row) {
  if (op == "ReduceMax") return t.greatest(row);
  if (op == "ReduceMin") {
    for (Term& term : row) term = t.negate(term);
    return t.negate(t.greatest(row));
  }
  Term total = op == "ReduceProd" ? Terms::kOne : Terms::kZero;
  for (const Term term : row) {
    total = op == "ReduceProd"
                ? t.multiply(total, term)
                : t.add(total, op == "ReduceL1"                             ? t.abs(term)
                               : op.is_any({"ReduceL2", "ReduceSumSquare"}) ? t.multiply(term, term)
                                                                            : term);
  }
  return op == "ReduceMean" ? t.divide(total, t.integer(std::ssize(row)))
         : op == "ReduceL2" ? t.sqrt(total)
                            : total;
}

Tensor run_reduction(const SymbolicStep& call) {
  const Tensor& data = call.operands[0];
  Ints axes =
      call.operands.size() > 1 && call.operands[1] ? call.sampled_operands[1].integers() : Ints();
  if (axes.empty() && call.step.attributes.get_or<int64_t>("noop_with_empty_axes", 0) == 0) {
    for (int axis = 0; axis < data.rank(); ++axis) axes.push_back(axis);
  }
  const bool rounds =
      !is_float(call.sampled_results[0].dtype()) && call.step.op.is_any({"ReduceMean", "ReduceL2"});
  std::vector<Term> results;
  for (const Ints& group : groups_along(data.sizes(), axes)) {
    const Term exact = reduced(call.terms, call.step.op, terms_at(data, group));
    results.push_back(
        rounds && group.size() > 1
            ? call.terms.unknown("whole", {exact}, std::trunc(call.terms.sample(exact)))
            : exact);
  }
  return call.result_of(results);
}

Tensor run_softmax(const SymbolicStep& call) {
  const Tensor& data = call.operands[0];
  std::vector<Term> results(data.count());
  for (const Ints& group :
       groups_along(data.sizes(), {call.step.attributes.get_or<int64_t>("axis", -1)})) {
    const std::vector<Term> shares = call.terms.softmax(terms_at(data, group));
    for (size_t i = 0; i < group.size(); ++i) results[group[i]] = shares[i];
  }
  return call.result_of(results);
}

Tensor mapped(const Tensor& symbolic, auto number_of) {
  Tensor numbers = Tensor::allocate(DType::F64, symbolic.sizes());
  std::transform(symbolic.data<Term>(), symbolic.data<Term>() + symbolic.count(),
                 numbers.mutable_data<double>(), number_of);
  return numbers;
}

/// For an op that is linear in its first input, or picks the greatest of some of its elements: the
/// plain kernel shows what each element adds to each result.
Tensor run_by_probing(const SymbolicStep& call) {
  const Tensor& data = call.operands[0];
  const bool picks = call.step.op == "MaxPool";
  std::vector<std::vector<Term>> parts(call.sampled_results[0].count());
  std::vector<Tensor> probe = call.sampled_operands;
  for (int64_t i = 0; i < data.count(); ++i) {
    probe[0] = Tensor::zeros(DType::F64, data.sizes());
    probe[0].set_number(i, 1);
    const std::vector<double> shares = run_step(call.step, probe)[0].numbers();
    for (size_t result = 0; result < parts.size(); ++result) {
      if (shares[result] > 0 || (!picks && shares[result] != 0))
        parts[result].push_back(call.terms.multiply(call.numbers.read(shares[result], DType::F64),
                                                    data.data<Term>()[i]));
    }
  }
  std::vector<Term> results;
  results.reserve(parts.size());
  for (const std::vector<Term>& row : parts)
    results.push_back(reduced(call.terms, picks ? "ReduceMax" : "ReduceSum", row));
  return call.result_of(results);
}

/// A product is linear in each factor. Cut into three limbs of 21 bits, residues pass through the
/// plain f64 kernel exactly, as long as a sum has at most 2^11 terms.
std::optional<Tensor> run_product(const SymbolicStep& call) {
  constexpr int kLimbs = 3, kLimbBits = 21;
  Terms& t = call.terms;
  const auto kernel = [&](auto of_first, auto of_second) {
    return run_step(call.step, std::vector{mapped(call.operands[0], of_first),
                                           mapped(call.operands[1], of_second)})[0]
        .numbers();
  };
  for (const Tensor& factor : std::span(call.operands).first(2)) {
    if (!std::ranges::all_of(factor.integers(),
                             [&](Term term) { return t.is_real(term) || term == Terms::kNaN; }))
      return std::nullopt;
  }
  std::vector<Residue> sums(call.sampled_results[0].count());
  for (int pair = 0; pair < kLimbs * kLimbs; ++pair) {
    const auto limb = [&](int which) {
      return [&t, which](Term term) {
        return term == Terms::kNaN
                   ? NAN
                   : static_cast<double>(t.residue(term).bits() >> (kLimbBits * which) &
                                         ((1 << kLimbBits) - 1));
      };
    };
    const std::vector<double> part = kernel(limb(pair / kLimbs), limb(pair % kLimbs));
    const Residue place = Residue(1 << kLimbBits).power(pair / kLimbs + pair % kLimbs);
    for (size_t i = 0; i < sums.size(); ++i)
      sums[i] = std::isnan(part[i]) ? t.residue(Terms::kNaN)
                                    : sums[i] + Residue(static_cast<uint64_t>(part[i])) * place;
  }
  const auto sample = [&](Term term) { return t.sample(term); };
  const std::vector<double> samples = kernel(sample, sample);
  const Reach reach = std::max(call.reach_of(0), call.reach_of(1));
  const Tensor bias = call.operands.size() > 2 ? call.operands[2] : Tensor();
  const Sizes& sizes = call.sampled_results[0].sizes();
  const int64_t plane = bias ? element_count(std::span(sizes).subspan(2)) : 1;
  std::vector<Term> results;
  for (int64_t i = 0; i < std::ssize(sums); ++i)
    results.push_back(t.add(t.known(sums[i], samples[i], reach),
                            bias ? bias.data<Term>()[i / plane % sizes[1]] : Terms::kZero));
  return call.result_of(results);
}

}  // namespace

std::optional<Tensor> run_combining(const SymbolicStep& call) {
  const OpName op = call.step.op;
  const size_t count = call.operands.size();
  if (op.is_any({"MatMul", "Conv", "ConvTranspose"}) || (op == "Einsum" && count == 2))
    return run_product(call);
  if (op == "Softmax") return run_softmax(call);
  for (size_t slot = 1; slot < count; ++slot) {
    if (call.reach_of(slot) != Reach::Literals) return std::nullopt;
  }
  if (op.is_any({"ReduceSum", "ReduceMean", "ReduceProd", "ReduceMax", "ReduceMin", "ReduceL1",
                 "ReduceL2", "ReduceSumSquare"}))
    return run_reduction(call);
  const bool is_linear = op.is_any({"AveragePool", "CumSum"}) || (op == "Einsum" && count == 1);
  if ((is_linear || op == "MaxPool") && call.sampled_results.size() == 1)
    return run_by_probing(call);
  return std::nullopt;
}

}  // namespace rw::verify
