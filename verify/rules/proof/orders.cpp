// The terms that depend on an order: bounds, comparisons and choices.

#include <algorithm>
#include <cmath>

#include "engine/base/text.h"
#include "verify/rules/proof/terms.h"

namespace rw::verify {

int Terms::sign(Term term) {
  if (term == kZero) return 0;
  if (reach(term) == Reach::Weights && !at(term).is_nonnegative)
    assumptions.insert("the constants have the signs and the order that were tried");
  return sample(term) < 0 ? -1 : 1;
}

Term Terms::abs(Term a) {
  if (!is_real(a)) return unknown("Abs", {a}, std::abs(sample(a)));
  if (at(a).is_nonnegative) return a;
  if (is_fixed(a)) return sign(a) < 0 ? negate(a) : a;
  const auto [factor, core] = split(a);
  const Term size =
      at(core).is_nonnegative
          ? core
          : known(Residue::hashed(stable_hash("Abs"), {residue(core).unsigned_form()}),
                  std::abs(sample(core)), Reach::Inputs);
  const Term result = multiply(abs(factor), size);
  entries_[size].is_nonnegative = entries_[result].is_nonnegative = true;
  return result;
}

Term Terms::ramp(Term a) { return multiply(kHalf, add(a, abs(a))); }

/// The bounds read no input, and one of them is infinite.
Term Terms::clamp(Term a, Term low, Term high) {
  if (at(a).form == Form::Clamp) {
    const Entry inner = at(a);
    a = inner.a;
    std::tie(low, high) = std::pair(min(max(inner.b, low), high), min(max(inner.c, low), high));
  }
  if (low == high) return low;
  Term result = low == kMinusInfinity ? a : add(low, ramp(subtract(a, low)));
  if (high != kInfinity) result = subtract(result, ramp(subtract(a, high)));
  if (result == a || is_fixed(result)) return result;
  Entry& entry = entries_[result];
  std::tie(entry.form, entry.a, entry.b, entry.c) = std::tuple(Form::Clamp, a, low, high);
  entry.is_nonnegative |= reach(low) == Reach::Literals && sample(low) >= 0;
  return result;
}

Term Terms::max(Term a, Term b) {
  if (a == kNaN || b == kNaN) return kNaN;
  if (a == b || b == kMinusInfinity || a == kInfinity) return a;
  if (a == kMinusInfinity || b == kInfinity) return b;
  if (!is_real(b)) std::swap(a, b);
  if (!is_real(a)) return choose(at(a).hidden, b, max(shown(a), b));
  if (is_fixed(a)) std::swap(a, b);
  if (is_fixed(a)) return sign(subtract(a, b)) < 0 ? b : a;
  return is_fixed(b) ? clamp(a, b, kInfinity) : add(a, ramp(subtract(b, a)));
}

Term Terms::min(Term a, Term b) {
  if (a == kNaN || b == kNaN) return kNaN;
  if (a == b || b == kInfinity || a == kMinusInfinity) return a;
  if (a == kInfinity || b == kMinusInfinity) return b;
  if (!is_real(a) || !is_real(b))
    return masked(either(at(a).hidden, at(b).hidden),
                  unknown("Min", {std::min(a, b), std::max(a, b)}, std::min(sample(a), sample(b))));
  if (is_fixed(a)) std::swap(a, b);
  if (is_fixed(a)) return sign(subtract(a, b)) < 0 ? a : b;
  return is_fixed(b) ? clamp(a, kMinusInfinity, b) : subtract(a, ramp(subtract(a, b)));
}

Term Terms::greatest(std::span<const Term> terms) {
  std::set<Term> all;
  for (const Term term : terms) {
    const auto found = contenders_.find(term);
    if (found == contenders_.end())
      all.insert(term);
    else
      all.insert(found->second.begin(), found->second.end());
  }
  Term result = kMinusInfinity;
  for (const Term term : all) result = max(result, term);
  if (all.size() > 1) contenders_.try_emplace(result, all.begin(), all.end());
  return result;
}

Term Terms::less(Term a, Term b) {
  if (a == b || a == kInfinity || b == kMinusInfinity) return kZero;
  if ((a == kMinusInfinity && is_real(b)) || (b == kInfinity && is_real(a))) return kOne;
  const double sampled = sample(a) < sample(b) ? 1 : 0;
  if (!is_real(a) || !is_real(b)) return truth(unknown("Less", {a, b}, sampled));
  const Term gap = subtract(b, a);
  if (is_fixed(gap)) return sign(gap) > 0 ? kOne : kZero;
  if (at(negate(gap)).is_nonnegative) return kZero;
  const auto [factor, core] = split(gap);
  const Term tested = sign(factor) < 0 ? negate(core) : core,
             result = unknown("Positive", {tested}, sampled);
  entries_[result].form = Form::Positive;
  entries_[result].a = tested;
  return truth(result);
}

Term Terms::equal(Term a, Term b) {
  if (a == kNaN || b == kNaN) return kZero;
  if (a == b) return kOne;
  if (a == kMinusInfinity || b == kMinusInfinity) return at(a == kMinusInfinity ? b : a).hidden;
  const double sampled = sample(a) == sample(b) ? 1 : 0;
  if (!is_real(a) || !is_real(b))
    return truth(unknown("Equal", {std::min(a, b), std::max(a, b)}, sampled));
  const Term gap = subtract(b, a);
  if (is_fixed(gap)) return sign(gap) == 0 ? kOne : kZero;
  return truth(known(Residue::hashed(stable_hash("Zero"), {residue(gap).unsigned_form()}), sampled,
                     Reach::Inputs));
}

Term Terms::choose(Term condition, Term then, Term otherwise) {
  if (condition == kZero || condition == kOne) return condition == kOne ? then : otherwise;
  const Term opposite = subtract(kOne, condition);
  for (const auto& [branch, holds] :
       {std::pair(&then, condition), std::pair(&otherwise, opposite)}) {
    const Entry& inner = at(*branch);
    if (inner.form == Form::Choice && (inner.a == condition || inner.a == opposite))
      *branch = inner.a == holds ? inner.b : inner.c;
  }
  if (then == otherwise) return then;
  // Branches that meet where the tested term is 0 make a ramp, whichever side has that point.
  for (const auto& [test, above, below] :
       {std::tuple(condition, then, otherwise), {opposite, otherwise, then}}) {
    if (at(test).form != Form::Positive || !is_real(then) || !is_real(otherwise)) continue;
    const Scaled tested = split(at(test).a), gap = split(subtract(above, below));
    if (gap.core == tested.core && tested.factor != kZero)
      return add(below, multiply(divide(gap.factor, tested.factor), ramp(at(test).a)));
  }
  const auto mix = [&](Term a, Term b) {
    if (a == b) return a;
    return known(residue(condition) * residue(a) + residue(opposite) * residue(b),
                 sample(sample(condition) != 0 ? a : b),
                 std::max({reach(condition), reach(a), reach(b)}));
  };
  const Term result = masked(mix(at(then).hidden, at(otherwise).hidden),
                             then == kMinusInfinity        ? shown(otherwise)
                             : otherwise == kMinusInfinity ? shown(then)
                                                           : mix(shown(then), shown(otherwise)));
  if (result == condition || at(result).form == Form::Choice || is_fixed(result)) return result;
  Entry& entry = entries_[result];
  std::tie(entry.form, entry.a, entry.b, entry.c) =
      std::tuple(Form::Choice, condition, then, otherwise);
  return result;
}

Terms::Branches Terms::branches(Term term) const {
  const Entry& entry = at(term);
  if (entry.form == Form::Choice && is_fixed(entry.b) && is_fixed(entry.c))
    return {entry.a, entry.b, entry.c};
  return {entry.is_truth ? term : kZero, kOne, kZero};
}

}  // namespace rw::verify
