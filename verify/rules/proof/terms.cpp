// Arithmetic and smooth functions on terms.

#include "verify/rules/proof/terms.h"

#include <algorithm>
#include <cmath>

#include "engine/base/text.h"

namespace rw::verify {

Terms::Terms() {
  for (const int64_t number : {0, 1, -1}) integer(number);
  known(Residue(2).inverse(), 0.5, Reach::Literals);
  for (const double special : {NAN, INFINITY, -INFINITY}) variable(special, Reach::Literals);
  entries_[kMinusInfinity].hidden = kOne;
}

Term Terms::intern(const Entry& entry) {
  const auto [found, is_new] = by_residue_.try_emplace(entry.residue.bits(), std::ssize(entries_));
  if (is_new) entries_.push_back(entry);
  return found->second;
}

Term Terms::known(Residue residue, double sample, Reach reach) {
  return intern({residue, sample, reach});
}

Term Terms::integer(int64_t number) {
  return known(Residue::of(number), static_cast<double>(number), Reach::Literals);
}

Term Terms::variable(double sample, Reach reach) {
  // A weight is a square just if it is positive, so that it has a root in the field too.
  const Residue drawn(random_.next());
  return known(sample < 0 ? -(drawn * drawn) : drawn * drawn, sample, reach);
}

Term Terms::unknown(std::string_view function, std::initializer_list<Term> arguments,
                    double sample) {
  Entry made{Residue(stable_hash(function)), sample, Reach::Literals};
  for (const Term argument : arguments) {
    made.residue = Residue::hashed(made.residue.bits(), {residue(argument)});
    made.reach = std::max(made.reach, reach(argument));
  }
  return intern(made);
}

Term Terms::truth(Term term) {
  if (!is_fixed(term)) entries_[term].is_truth = entries_[term].is_nonnegative = true;
  return term;
}

Term Terms::shown(Term term) const { return at(term).hidden == kZero ? term : at(term).shown; }

Term Terms::masked(Term hidden, Term shown) {
  if (hidden == kZero || hidden == kOne) return hidden == kZero ? shown : kMinusInfinity;
  const Term term =
      unknown("masked", {hidden, shown}, sample(hidden) != 0 ? -INFINITY : sample(shown));
  entries_[term].hidden = hidden;
  entries_[term].shown = shown;
  return term;
}

Term Terms::either(Term a, Term b) { return a == b ? a : subtract(add(a, b), multiply(a, b)); }

Term Terms::add(Term a, Term b) {
  if (a == kZero || b == kZero) return a == kZero ? b : a;
  if (a == kNaN || b == kNaN) return kNaN;
  if (a == kInfinity || b == kInfinity)
    return at(a).hidden == kZero && at(b).hidden == kZero ? kInfinity : unknown("+", {a, b}, NAN);
  if (!is_real(a) || !is_real(b))
    return masked(either(at(a).hidden, at(b).hidden), add(shown(a), shown(b)));
  if (is_fixed(b)) std::swap(a, b);
  return intern({residue(a) + residue(b), sample(a) + sample(b), std::max(reach(a), reach(b)),
                 Form::Sum, false, at(a).is_nonnegative && at(b).is_nonnegative, a, b});
}

Term Terms::multiply(Term a, Term b) {
  if (a == kOne || b == kOne) return a == kOne ? b : a;
  if (a == kNaN || b == kNaN) return kNaN;
  if (!is_real(a) || (is_real(b) && is_fixed(b))) std::swap(a, b);
  if (!is_real(b)) {
    const bool has_sign = is_real(a) && is_fixed(a);
    if (has_sign && is_fixed(b) && at(b).shown == kZero && sign(a) <= 0)
      return a == kZero ? kNaN : b == kInfinity ? kMinusInfinity : kInfinity;
    if (has_sign && sign(a) > 0)
      return b == kInfinity ? b : masked(at(b).hidden, multiply(a, shown(b)));
    return unknown("*", {std::min(a, b), std::max(a, b)}, sample(a) * sample(b));
  }
  if (a == b && at(a).form == Form::Root) return at(a).a;
  return intern({residue(a) * residue(b), sample(a) * sample(b), std::max(reach(a), reach(b)),
                 Form::Product, false, a == b || (at(a).is_nonnegative && at(b).is_nonnegative), a,
                 b});
}

Term Terms::divide(Term a, Term b) {
  if (b == kOne) return a;
  if (b == kZero || !is_real(b)) return unknown("/", {a, b}, sample(a) / sample(b));
  if (reach(b) != Reach::Literals) assumptions.insert("no divisor is 0");
  return multiply(a, known(residue(b).inverse(), 1 / sample(b), reach(b)));
}

Term Terms::power(Term base, Term exponent) {
  constexpr double kHighest = 16;
  const double halves = 2 * sample(exponent);
  const bool is_simple = std::abs(halves) <= 2 * kHighest &&
                         multiply(exponent, integer(2)) == integer(std::llround(halves));
  if (!is_simple) return unknown("Pow", {base, exponent}, std::pow(sample(base), sample(exponent)));
  const int64_t count = std::abs(std::llround(halves));
  Term result = count % 2 == 1 ? sqrt(base) : kOne;
  for (int64_t i = 0; i < count / 2; ++i) result = multiply(result, base);
  return halves < 0 ? divide(kOne, result) : result;
}

Terms::Scaled Terms::split(Term term, int depth) {
  constexpr int kDeepest = 5;
  const Entry& entry = at(term);
  if (depth > kDeepest || (entry.form != Form::Sum && entry.form != Form::Product))
    return {kOne, term};
  if (is_fixed(entry.b)) return {kOne, term};
  const Scaled inner = split(entry.b, depth + 1);
  if (entry.form == Form::Product)
    return is_fixed(entry.a) ? Scaled{multiply(entry.a, inner.factor), inner.core}
                             : Scaled{kOne, term};
  if (is_fixed(entry.a)) return {inner.factor, add(inner.core, divide(entry.a, inner.factor))};
  const Scaled other = split(entry.a, depth + 1);
  return other.core == inner.core ? Scaled{add(other.factor, inner.factor), inner.core}
                                  : Scaled{kOne, term};
}

Term Terms::sqrt(Term a) {
  if (is_fixed(a) && is_real(a) && sample(a) >= 0) {
    const Residue root = residue(a).root();
    if (root * root == residue(a)) return known(root, std::sqrt(sample(a)), reach(a));
  }
  const Scaled scaled = split(a);
  const bool is_square = at(a).form == Form::Product && at(a).a == at(a).b;
  const bool is_scaled = scaled.factor != kOne && sign(scaled.factor) > 0;
  const Term root = is_square   ? abs(at(a).a)
                    : is_scaled ? multiply(sqrt(scaled.factor), sqrt(scaled.core))
                                : unknown("Sqrt", {a}, std::sqrt(sample(a)));
  entries_[root].form = Form::Root;
  entries_[root].a = a;
  entries_[root].is_nonnegative = true;
  return root;
}

Term Terms::exp(Term a) {
  if (a == kZero || a == kNaN) return a == kZero ? kOne : kNaN;
  if (at(a).hidden != kZero) return multiply(subtract(kOne, at(a).hidden), exp(shown(a)));
  const Residue rising = residue(a).unsigned_form(),
                value = Residue::hashed(stable_hash("Exp"), {rising});
  const Term term =
      known(rising == residue(a) ? value : value.inverse(), std::exp(sample(a)), reach(a));
  entries_[term].is_nonnegative = true;
  return term;
}

Term Terms::log(Term a) {
  return a == kOne ? kZero : a == kZero ? kMinusInfinity : unknown("Log", {a}, std::log(sample(a)));
}

Term Terms::odd(std::string_view function, Term a, double sample) {
  if (a == kZero || !is_real(a)) return a == kZero ? a : unknown(function, {a}, sample);
  const Residue rising = residue(a).unsigned_form(),
                value = Residue::hashed(stable_hash(function), {rising});
  return known(rising == residue(a) ? value : -value, sample, reach(a));
}

/// As `1 / sum exp(xj - xi)`, which a shift of the row does not change.
std::vector<Term> Terms::softmax(std::span<const Term> row) {
  if (std::ranges::count(row, kNaN) + std::ranges::count(row, kInfinity) > 0 ||
      std::ranges::count(row, kMinusInfinity) == std::ssize(row))
    return std::vector(row.size(), kNaN);
  std::vector<Term> shares;
  for (const Term own : row) {
    if (at(own).hidden != kZero && own != kMinusInfinity)
      assumptions.insert("no row of a Softmax is wholly hidden");
    Residue total;
    double sampled = 0;
    Reach widest = Reach::Literals;
    for (const Term other : row) {
      const Residue gap = residue(shown(other)) + -residue(shown(own));
      total = total +
              (Residue(1) + -residue(at(other).hidden)) *
                  (gap == Residue() ? Residue(1) : Residue::hashed(stable_hash("Softmax"), {gap}));
      sampled += std::exp(sample(other) - sample(own));
      widest = std::max(widest, reach(other));
    }
    shares.push_back(
        known((Residue(1) + -residue(at(own).hidden)) * total.inverse(), 1 / sampled, widest));
  }
  return shares;
}

}  // namespace rw::verify
