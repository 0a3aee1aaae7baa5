// Elementwise ops on terms.

#include <algorithm>
#include <cmath>
#include <map>

#include "verify/rules/proof/symbolic_step.h"

namespace rw::verify {
namespace {

/// The operands' elements at one place. An absent one is -1.
struct Place {
  const SymbolicStep& call;
  Terms& t;
  std::span<const Term> x;
  double sample;

  DType operand_type() const { return call.sampled_operands[0].dtype(); }
  DType result_type() const { return call.sampled_results[0].dtype(); }
  Term opposite(Term truth) const { return t.subtract(Terms::kOne, truth); }
  Term fold(Term (Terms::*combine)(Term, Term)) const {
    Term total = x[0];
    for (const Term next : x.subspan(1)) total = (t.*combine)(total, next);
    return total;
  }
  Term unknown() const {
    Term result = t.unknown(call.step.op.str() + std::string(dtype_name(result_type())), {}, 0);
    for (const auto& [name, value] : call.step.attributes) {
      const auto* real = std::get_if<float>(&value);
      if (attribute_is_default(name, value) || name == "to") continue;
      result = t.unknown(real ? name : name + to_string(value),
                         {result, real ? call.numbers.read(*real, DType::F32) : Terms::kZero}, 0);
    }
    for (const Term& operand : x)
      result = t.unknown(&operand == &x.back() ? "last" : "next", {result, operand}, sample);
    return result;
  }
  bool attribute_is_default(const std::string& name, const Attribute& value) const {
    const AttributeSpec* spec = standard_ops().find(call.step.op)->find_attribute(name);
    return spec && spec->default_value == value;
  }
};

bool holds_all_of(DType wide, DType narrow) {
  if (narrow == DType::Bool || wide == narrow) return true;
  if (is_float(wide) && is_float(narrow))
    return dtype_epsilon(wide) <= dtype_epsilon(narrow) && dtype_max(wide) >= dtype_max(narrow);
  if (!is_integer(narrow)) return false;
  if (is_float(wide)) return std::ldexp(dtype_epsilon(wide), dtype_bits(narrow)) <= 2;
  return is_integer(wide) && dtype_bits(wide) > dtype_bits(narrow) &&
         (is_signed(wide) || !is_signed(narrow));
}

Term cast_term(const Place& at) {
  const DType to = at.result_type();
  if (holds_all_of(to, at.operand_type())) return at.x[0];
  if (to == DType::Bool) return at.opposite(at.t.equal(at.x[0], Terms::kZero));
  if (at.t.reach(at.x[0]) == Reach::Literals && !is_float(to) && is_computable(to))
    return at.t.integer(Tensor::scalar(to, at.t.sample(at.x[0])).integer(0));
  if (is_float(to) && dtype_epsilon(to) == at.call.epsilon_in_use) {
    if (at.t.reach(at.x[0]) != Reach::Literals)
      at.t.assumptions.insert("a Cast to the results' type does not round");
    return at.x[0];
  }
  const bool is_kept = at.t.reach(at.x[0]) == Reach::Literals && is_float(to) &&
                       rounded_to(to, at.t.sample(at.x[0])) == at.t.sample(at.x[0]);
  return is_kept ? at.x[0] : at.t.unknown(dtype_name(to), {at.x[0]}, at.sample);
}

Term clip_term(const Place& at) {
  // The end of the type is the default of a bound, and binds nothing.
  const auto binds = [&](size_t slot, double side) {
    if (slot >= at.x.size() || at.x[slot] < 0) return false;
    const double end = is_float(at.result_type()) ? dtype_max(at.result_type()) : INFINITY;
    return at.t.reach(at.x[slot]) != Reach::Literals || side * at.t.sample(at.x[slot]) < end;
  };
  const Term raised = binds(1, -1) ? at.t.max(at.x[0], at.x[1]) : at.x[0];
  return binds(2, 1) ? at.t.min(raised, at.x[2]) : raised;
}

Term logistic(Terms& t, Term x) {
  return t.multiply(t.exp(x), t.known((Residue(1) + t.residue(t.exp(x))).inverse(),
                                      1 / (1 + std::exp(t.sample(x))), t.reach(x)));
}

using Meaning = Term (*)(const Place&);

Meaning meaning_of(OpName op) {
  using P = const Place&;
  static const std::map<std::string_view, Meaning> kMeanings{
      {"Add", [](P p) { return p.fold(&Terms::add); }},
      {"Sum", [](P p) { return p.fold(&Terms::add); }},
      {"Mean", [](P p) { return p.t.divide(p.fold(&Terms::add), p.t.integer(std::ssize(p.x))); }},
      {"Sub", [](P p) { return p.fold(&Terms::subtract); }},
      {"Mul", [](P p) { return p.fold(&Terms::multiply); }},
      {"Div",
       [](P p) {
         return is_float(p.result_type()) || p.x[1] == Terms::kOne ? p.fold(&Terms::divide)
                                                                   : p.unknown();
       }},
      {"Pow",
       [](P p) {
         return is_float(p.result_type()) || p.x[1] == Terms::kOne || p.x[1] == p.t.integer(2)
                    ? p.fold(&Terms::power)
                    : p.unknown();
       }},
      {"Neg", [](P p) { return p.t.negate(p.x[0]); }},
      {"Reciprocal", [](P p) { return p.t.divide(Terms::kOne, p.x[0]); }},
      {"Sqrt", [](P p) { return p.t.sqrt(p.x[0]); }},
      {"Exp", [](P p) { return p.t.exp(p.x[0]); }},
      {"Log", [](P p) { return p.t.log(p.x[0]); }},
      {"Sigmoid", [](P p) { return logistic(p.t, p.x[0]); }},
      {"Tanh",
       [](P p) {
         return p.t.subtract(p.t.multiply(p.t.integer(2), logistic(p.t, p.t.add(p.x[0], p.x[0]))),
                             Terms::kOne);
       }},
      {"Erf", [](P p) { return p.t.odd("Erf", p.x[0], p.sample); }},
      {"Sin", [](P p) { return p.t.odd("Sin", p.x[0], p.sample); }},
      {"Sign", [](P p) { return p.t.odd("Sign", p.x[0], p.sample); }},
      {"Cos", [](P p) { return p.t.unknown("Cos", {p.t.abs(p.x[0])}, p.sample); }},
      {"Abs", [](P p) { return p.t.abs(p.x[0]); }},
      {"Relu", [](P p) { return p.t.max(p.x[0], Terms::kZero); }},
      {"Max", [](P p) { return p.fold(&Terms::max); }},
      {"Min", [](P p) { return p.fold(&Terms::min); }},
      {"Clip", clip_term},
      {"Less", [](P p) { return p.t.less(p.x[0], p.x[1]); }},
      {"Greater", [](P p) { return p.t.less(p.x[1], p.x[0]); }},
      {"LessOrEqual", [](P p) { return p.opposite(p.t.less(p.x[1], p.x[0])); }},
      {"GreaterOrEqual", [](P p) { return p.opposite(p.t.less(p.x[0], p.x[1])); }},
      {"Equal", [](P p) { return p.fold(&Terms::equal); }},
      {"Not", [](P p) { return p.opposite(p.x[0]); }},
      {"And", [](P p) { return p.fold(&Terms::multiply); }},
      {"Or", [](P p) { return p.opposite(p.t.multiply(p.opposite(p.x[0]), p.opposite(p.x[1]))); }},
      {"Xor", [](P p) { return p.t.choose(p.x[0], p.opposite(p.x[1]), p.x[1]); }},
      {"Where", [](P p) { return p.t.choose(p.x[0], p.x[1], p.x[2]); }},
      {"IsNaN", [](P p) { return p.x[0] == Terms::kNaN ? Terms::kOne : Terms::kZero; }},
      {"Cast", cast_term},
      {"CastLike", cast_term},
  };
  const auto found = kMeanings.find(op.str());
  return found != kMeanings.end() ? found->second : [](P p) { return p.unknown(); };
}

/// Where one condition picks all the operands that vary, the op is taken of each branch.
Term through_branches(Meaning meaning, const Place& at) {
  std::vector<Term> then(at.x.begin(), at.x.end()), otherwise = then;
  Term condition = Terms::kZero;
  for (size_t i = 0; i < at.x.size(); ++i) {
    if (at.x[i] < 0 || at.t.reach(at.x[i]) != Reach::Inputs) continue;
    const Terms::Branches branches = at.t.branches(at.x[i]);
    if (branches.condition == Terms::kZero ||
        (condition != Terms::kZero && condition != branches.condition))
      return meaning(at);
    std::tie(condition, then[i], otherwise[i]) =
        std::tuple(branches.condition, branches.then, branches.otherwise);
  }
  if (condition == Terms::kZero) return meaning(at);
  // An unknown function has a sample only in the branch that the instance takes.
  const auto of_branch = [&](std::span<const Term> x) { return meaning({at.call, at.t, x, NAN}); };
  const Term first = of_branch(then), second = of_branch(otherwise);
  const auto is_unsampled = [&](Term term) {
    return term != Terms::kNaN && std::isnan(at.t.sample(term));
  };
  return is_unsampled(first) || is_unsampled(second) ? meaning(at)
                                                     : at.t.choose(condition, first, second);
}

}  // namespace

std::optional<Tensor> run_elementwise(const SymbolicStep& call) {
  const OpName op = call.step.op;
  if (!has_trait(op, Trait::Elementwise) && op != "CastLike") return std::nullopt;
  const Tensor& sampled = call.sampled_results[0];
  if (is_integer(sampled.dtype()) && op.is_any({"Add", "Sub", "Mul", "Neg", "Pow"}))
    call.terms.assumptions.insert("no integer overflows");
  std::vector<Tensor> spread;
  for (const Tensor& operand :
       std::span(call.operands).first(op == "CastLike" ? 1 : call.operands.size())) {
    const Tensor single = operand.count() == 1 ? operand.reshaped({}) : operand;
    spread.push_back(!operand || operand.sizes() == sampled.sizes()
                         ? operand
                         : run_step({"Expand", {}, {}, {0}},
                                    std::vector{single, Tensor::list(sampled.sizes())})[0]);
  }
  const Meaning meaning = meaning_of(op);
  std::vector<Term> results(sampled.count()), x(spread.size());
  for (int64_t i = 0; i < sampled.count(); ++i) {
    for (size_t slot = 0; slot < x.size(); ++slot)
      x[slot] = spread[slot] ? spread[slot].data<Term>()[i] : -1;
    results[i] = through_branches(
        meaning, {call, call.terms, x, is_computable(sampled.dtype()) ? sampled.number(i) : NAN});
  }
  return call.result_of(results);
}

}  // namespace rw::verify
