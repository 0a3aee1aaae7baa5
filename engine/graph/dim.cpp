#include "engine/graph/dim.h"

#include <algorithm>
#include <atomic>

#include "engine/base/error.h"
#include "engine/graph/dim_polynomial.h"

namespace rw {
namespace {

using AtomKind = DimAtom::Kind;

/// Keeps every walk over nested min, max and division short.
constexpr int kMaxNestedAtoms = 64;

std::optional<int64_t> floor_quotient(int64_t a, int64_t b) {
  if (b == 0 || (a == INT64_MIN && b == -1)) return std::nullopt;
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

const DimAtom* sole_atom(Dim dim) {
  if (dim.is_constant()) return nullptr;
  const std::vector<DimTerm>& terms = dim.polynomial()->terms;
  const bool sole = terms.size() == 1 && terms[0].coefficient == 1 && terms[0].factors.size() == 1;
  return sole ? terms[0].factors[0] : nullptr;
}

void visit_atoms(Dim dim, absl::FunctionRef<void(const DimAtom&)> visit) {
  if (dim.is_constant()) return;
  for (const DimTerm& term : dim.polynomial()->terms) {
    for (const DimAtom* atom : term.factors) {
      visit(*atom);
      visit_atoms(atom->left, visit);
      visit_atoms(atom->right, visit);
    }
  }
}

Dim compound(AtomKind kind, Dim left, Dim right, Bounds bounds) {
  int nested = 0;
  for (const Dim side : {left, right}) visit_atoms(side, [&](const DimAtom&) { ++nested; });
  if (nested > kMaxNestedAtoms) return Dim::unknown(bounds);
  if (kind != AtomKind::FloorDiv && dim_precedes(right, left)) std::swap(left, right);
  return intern_atom({.kind = kind, .left = left, .right = right, .bounds = bounds});
}

std::optional<DimTerm> divide_term(const DimTerm& term, const DimTerm& divisor) {
  const std::optional<int64_t> coefficient = floor_quotient(term.coefficient, divisor.coefficient);
  if (!coefficient || term.coefficient % divisor.coefficient != 0) return std::nullopt;
  DimTerm quotient{term.factors, *coefficient};
  for (const DimAtom* factor : divisor.factors) {
    const auto found = std::ranges::find(quotient.factors, factor);
    if (found == quotient.factors.end()) return std::nullopt;
    quotient.factors.erase(found);
  }
  return quotient;
}

Dim divide_by_constant(Dim a, int64_t divisor) {
  std::vector<DimTerm> whole, rest;
  for (DimTerm& term : terms_of(a)) {
    if (term.factors.empty()) {
      const int64_t remainder = term.coefficient % divisor;
      whole.push_back({{}, *floor_quotient(term.coefficient, divisor)});
      rest.push_back({{}, remainder < 0 ? remainder + divisor : remainder});
    } else if (term.coefficient % divisor == 0) {
      whole.push_back({term.factors, term.coefficient / divisor});
    } else {
      rest.push_back(std::move(term));
    }
  }
  const Dim remainder = sum_of_terms(std::move(rest));
  const auto [low, high] = remainder.bounds();
  const Bounds bounds{low == INT64_MIN ? low : *floor_quotient(low, divisor),
                      high == INT64_MAX ? high : *floor_quotient(high, divisor)};
  return sum_of_terms(std::move(whole)) + compound(AtomKind::FloorDiv, remainder, divisor, bounds);
}

/// An unknown that stands for an overflow must be new each time.
Dim keep_unless_opaque(RecentAnswers<Dim>& recent, Dim a, Dim b, Dim answer) {
  return answer.is_opaque() ? answer : recent.keep(a, b, answer);
}

std::string atom_text(const DimAtom& atom) {
  const auto operand = [](Dim dim) {
    return dim.is_constant() || sole_atom(dim) ? to_string(dim) : "(" + to_string(dim) + ")";
  };
  if (atom.kind == AtomKind::Symbol) return atom.name;
  if (atom.kind == AtomKind::FloorDiv) {
    return fmt::format("floor({} / {})", operand(atom.left), operand(atom.right));
  }
  return fmt::format("{}({}, {})", atom.kind == AtomKind::Min ? "min" : "max", to_string(atom.left),
                     to_string(atom.right));
}

}  // namespace

Dim Dim::symbol(const std::string& name, Bounds bounds) {
  return intern_atom({.name = name, .bounds = bounds});
}

Dim Dim::unknown(Bounds bounds) {
  static std::atomic<uint64_t> next = 0;
  return intern_atom({.name = fmt::format("?{}", next++), .bounds = bounds, .opaque = true});
}

const std::string* Dim::symbol_name() const {
  const DimAtom* atom = sole_atom(*this);
  return atom && atom->kind == AtomKind::Symbol ? &atom->name : nullptr;
}

bool Dim::is_opaque() const { return polynomial_ && polynomial_->opaque; }

Bounds Dim::bounds() const {
  return polynomial_ ? polynomial_->bounds : Bounds{constant_, constant_};
}

size_t Dim::hash() const {
  return std::hash<const void*>()(polynomial_) ^ static_cast<size_t>(constant_);
}

std::optional<int64_t> Dim::evaluate(
    absl::FunctionRef<std::optional<int64_t>(const std::string&)> size) const {
  if (is_constant()) return constant_;
  const auto evaluate_atom = [&](const DimAtom& atom) -> std::optional<int64_t> {
    if (atom.kind == AtomKind::Symbol) return size(atom.name);
    const std::optional<int64_t> left = atom.left.evaluate(size), right = atom.right.evaluate(size);
    if (!left || !right) return std::nullopt;
    if (atom.kind == AtomKind::FloorDiv) return floor_quotient(*left, *right);
    return atom.kind == AtomKind::Min ? std::min(*left, *right) : std::max(*left, *right);
  };
  int64_t sum = 0;
  for (const DimTerm& term : polynomial_->terms) {
    int64_t part = term.coefficient;
    for (const DimAtom* atom : term.factors) {
      const std::optional<int64_t> factor = evaluate_atom(*atom);
      if (!factor || __builtin_mul_overflow(part, *factor, &part)) return std::nullopt;
    }
    if (__builtin_add_overflow(sum, part, &sum)) return std::nullopt;
  }
  return sum;
}

Dim Dim::substitute(absl::FunctionRef<Dim(Dim)> replace) const {
  if (is_constant()) return *this;
  const auto substitute_atom = [&](const DimAtom* atom) {
    if (atom->kind == AtomKind::Symbol) return replace(dim_of_atom(atom));
    const Dim left = atom->left.substitute(replace), right = atom->right.substitute(replace);
    if (atom->kind == AtomKind::FloorDiv) return floor_div(left, right);
    return atom->kind == AtomKind::Min ? min(left, right) : max(left, right);
  };
  Dim sum;
  for (const DimTerm& term : polynomial_->terms) {
    Dim part = term.coefficient;
    for (const DimAtom* atom : term.factors) part = part * substitute_atom(atom);
    sum = sum + part;
  }
  return sum;
}

std::vector<Dim> Dim::symbols() const {
  std::vector<Dim> found;
  visit_atoms(*this, [&](const DimAtom& atom) {
    if (atom.kind != AtomKind::Symbol) return;
    const Dim symbol = dim_of_atom(&atom);
    if (std::ranges::find(found, symbol) == found.end()) found.push_back(symbol);
  });
  return found;
}

Dim operator+(Dim a, Dim b) {
  if (a == 0 || b == 0) return a == 0 ? b : a;
  if (int64_t sum = 0; a.is_constant() && b.is_constant()) {
    return __builtin_add_overflow(a.value(), b.value(), &sum) ? Dim::unknown({}) : sum;
  }
  static thread_local RecentAnswers<Dim> recent;
  if (const Dim* known = recent.find(a, b)) return *known;
  std::vector<DimTerm> terms = terms_of(a);
  for (DimTerm& term : terms_of(b)) terms.push_back(std::move(term));
  return keep_unless_opaque(recent, a, b, sum_of_terms(std::move(terms)));
}

Dim operator-(Dim a) { return a * -1; }

Dim operator-(Dim a, Dim b) { return a == b ? 0 : a + -b; }

/// `size * min(size, 1)` is `size`. Reshape's reading of a 0 gives such terms.
static void drop_implied_filledness(DimTerm& term) {
  if (term.factors.size() < 2) return;
  const std::vector<const DimAtom*> all = term.factors;
  std::erase_if(term.factors, [&](const DimAtom* cap) {
    if (cap->kind != AtomKind::Min || (cap->left != 1 && cap->right != 1)) return false;
    const Dim size = cap->left == 1 ? cap->right : cap->left;
    return std::ranges::any_of(all, [&](const DimAtom* other) {
      return other->bounds.low >= 0 && dim_of_atom(other) == size;
    });
  });
}

Dim operator*(Dim a, Dim b) {
  if (a == 1 || b == 1) return a == 1 ? b : a;
  if (int64_t result = 0; a.is_constant() && b.is_constant()) {
    return __builtin_mul_overflow(a.value(), b.value(), &result) ? Dim::unknown({}) : result;
  }
  static thread_local RecentAnswers<Dim> recent;
  if (const Dim* known = recent.find(a, b)) return *known;
  std::vector<DimTerm> terms;
  const std::vector<DimTerm> right = terms_of(b);
  for (const DimTerm& x : terms_of(a)) {
    for (const DimTerm& y : right) {
      DimTerm& term = terms.emplace_back(x);
      term.factors.insert(term.factors.end(), y.factors.begin(), y.factors.end());
      drop_implied_filledness(term);
      if (__builtin_mul_overflow(x.coefficient, y.coefficient, &term.coefficient)) {
        return Dim::unknown({});
      }
    }
  }
  return keep_unless_opaque(recent, a, b, sum_of_terms(std::move(terms)));
}

Dim min(Dim a, Dim b) {
  if (provably_less_equal(a, b)) return a;
  if (provably_less_equal(b, a)) return b;
  const Bounds x = a.bounds(), y = b.bounds();
  return compound(AtomKind::Min, a, b, {std::min(x.low, y.low), std::min(x.high, y.high)});
}

Dim max(Dim a, Dim b) {
  if (provably_less_equal(a, b)) return b;
  if (provably_less_equal(b, a)) return a;
  const Bounds x = a.bounds(), y = b.bounds();
  return compound(AtomKind::Max, a, b, {std::max(x.low, y.low), std::max(x.high, y.high)});
}

std::optional<Dim> exact_div(Dim a, Dim b) {
  if (b == 0) return std::nullopt;
  if (b == 1) return a;
  const DimTerm leading = terms_of(b)[0];
  Dim quotient;
  for (int steps = 0; a != 0; ++steps) {
    const std::optional<DimTerm> part = divide_term(terms_of(a)[0], leading);
    if (!part || steps > kMaxNestedAtoms) return std::nullopt;
    const Dim step = sum_of_terms({*part});
    quotient = quotient + step;
    a = a - step * b;
  }
  return quotient;
}

Dim floor_div(Dim a, Dim b) {
  if (b == 0) fail("division of {} by zero", to_string(a));
  if (a.is_constant() && b.is_constant()) {
    const std::optional<int64_t> quotient = floor_quotient(a.value(), b.value());
    return quotient ? *quotient : Dim::unknown({});
  }
  if (const std::optional<Dim> quotient = exact_div(a, b)) return *quotient;
  if (b.is_constant() && b.value() > 0) return divide_by_constant(a, b.value());
  const bool positive = a.bounds().low >= 0 && b.bounds().low >= 0;
  return compound(AtomKind::FloorDiv, a, b, positive ? Bounds{0, a.bounds().high} : Bounds{});
}

Dim floor_mod(Dim a, Dim b) { return a - floor_div(a, b) * b; }

Dim product(std::span<const Dim> dims) {
  Dim result = 1;
  for (const Dim dim : dims) result = result * dim;
  return result;
}

std::string to_string(Dim dim) {
  if (dim.is_constant()) return std::to_string(dim.value());
  std::string text;
  for (const DimTerm& term : dim.polynomial()->terms) {
    const bool negative = term.coefficient < 0;
    text += text.empty() ? (negative ? "-" : "") : (negative ? " - " : " + ");
    std::string part = std::to_string(term.coefficient).substr(negative ? 1 : 0);
    if (part == "1" && !term.factors.empty()) part.clear();
    for (const DimAtom* atom : term.factors) part += (part.empty() ? "" : " * ") + atom_text(*atom);
    text += part;
  }
  return text;
}

}  // namespace rw
