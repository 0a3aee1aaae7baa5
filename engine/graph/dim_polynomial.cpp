#include "engine/graph/dim_polynomial.h"

#include <algorithm>
#include <compare>
#include <mutex>
#include <unordered_set>

namespace rw {
namespace {

/// Past these a dim helps no proof, and repeated products would grow without end.
constexpr size_t kMaxTerms = 32;
constexpr size_t kMaxDegree = 16;

std::strong_ordering order_dims(Dim a, Dim b);

std::strong_ordering order_atoms(const DimAtom* a, const DimAtom* b) {
  if (a == b) return std::strong_ordering::equal;
  if (a->kind != b->kind) return a->kind <=> b->kind;
  if (a->name != b->name) return a->name <=> b->name;
  if (a->left != b->left) return order_dims(a->left, b->left);
  if (a->right != b->right) return order_dims(a->right, b->right);
  return std::pair(a->bounds.low, a->bounds.high) <=> std::pair(b->bounds.low, b->bounds.high);
}

std::strong_ordering order_factors(const DimTerm& a, const DimTerm& b) {
  if (a.factors.size() != b.factors.size()) return b.factors.size() <=> a.factors.size();
  return std::lexicographical_compare_three_way(a.factors.begin(), a.factors.end(),
                                                b.factors.begin(), b.factors.end(), order_atoms);
}

std::strong_ordering order_dims(Dim a, Dim b) {
  if (a.is_constant() && b.is_constant()) return a.value() <=> b.value();
  if (a.is_constant() || b.is_constant()) return a.is_constant() <=> b.is_constant();
  const std::vector<DimTerm>&x = a.polynomial()->terms, &y = b.polynomial()->terms;
  return std::lexicographical_compare_three_way(
      x.begin(), x.end(), y.begin(), y.end(), [](const DimTerm& s, const DimTerm& t) {
        const auto order = order_factors(s, t);
        return order != 0 ? order : s.coefficient <=> t.coefficient;
      });
}

bool is_unbounded(int64_t end) { return end == INT64_MIN || end == INT64_MAX; }

int64_t multiply_ends(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t result = 0;
  if (!is_unbounded(a) && !is_unbounded(b) && !__builtin_mul_overflow(a, b, &result)) return result;
  return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
}

int64_t add_ends(int64_t a, int64_t b, int64_t unbounded) {
  int64_t result = 0;
  const bool lost = is_unbounded(a) || is_unbounded(b) || __builtin_add_overflow(a, b, &result);
  return lost ? unbounded : result;
}

Bounds bounds_of_terms(const std::vector<DimTerm>& terms) {
  Bounds sum{0, 0};
  for (const DimTerm& term : terms) {
    Bounds range{term.coefficient, term.coefficient};
    for (const DimAtom* factor : term.factors) {
      const auto [low, high] = factor->bounds;
      const auto [least, most] =
          std::minmax({multiply_ends(range.low, low), multiply_ends(range.low, high),
                       multiply_ends(range.high, low), multiply_ends(range.high, high)});
      range = {least, most};
    }
    sum = {add_ends(sum.low, range.low, INT64_MIN), add_ends(sum.high, range.high, INT64_MAX)};
  }
  return sum;
}

struct Interning {
  size_t operator()(const DimAtom& atom) const {
    return std::hash<std::string>()(atom.name) ^ (atom.left.hash() * 31 + atom.right.hash());
  }
  bool operator()(const DimAtom& a, const DimAtom& b) const { return order_atoms(&a, &b) == 0; }
  size_t operator()(const DimPolynomial& polynomial) const {
    size_t hash = 0;
    for (const DimTerm& term : polynomial.terms) {
      hash = hash * 31 + static_cast<size_t>(term.coefficient);
      for (const DimAtom* factor : term.factors)
        hash = hash * 31 + std::hash<const void*>()(factor);
    }
    return hash;
  }
  bool operator()(const DimPolynomial& a, const DimPolynomial& b) const {
    return a.terms == b.terms;
  }
};

template <class T>
const T& intern(T item) {
  static std::mutex mutex;
  static auto& table = *new std::unordered_set<T, Interning, Interning>();  // outlives all statics
  const std::lock_guard lock(mutex);
  return *table.insert(std::move(item)).first;
}

}  // namespace

std::vector<DimTerm> terms_of(Dim dim) {
  if (!dim.is_constant()) return dim.polynomial()->terms;
  if (dim.value() == 0) return {};
  return {{{}, dim.value()}};
}

Dim sum_of_terms(std::vector<DimTerm> terms) {
  for (DimTerm& term : terms) {
    if (term.factors.size() > kMaxDegree) return Dim::unknown({});
    std::ranges::sort(term.factors, [](auto* a, auto* b) { return order_atoms(a, b) < 0; });
  }
  std::ranges::sort(terms, [](auto& a, auto& b) { return order_factors(a, b) < 0; });
  DimPolynomial sum;
  for (DimTerm& term : terms) {
    if (sum.terms.empty() || sum.terms.back().factors != term.factors) {
      sum.terms.push_back(std::move(term));
    } else if (int64_t& total = sum.terms.back().coefficient;
               __builtin_add_overflow(total, term.coefficient, &total)) {
      return Dim::unknown({});
    }
  }
  std::erase_if(sum.terms, [](const DimTerm& term) { return term.coefficient == 0; });
  if (sum.terms.empty()) return 0;
  if (sum.terms[0].factors.empty()) return sum.terms[0].coefficient;
  sum.bounds = bounds_of_terms(sum.terms);
  if (sum.terms.size() > kMaxTerms) return Dim::unknown(sum.bounds);
  for (const DimTerm& term : sum.terms) {
    sum.opaque |= std::ranges::any_of(term.factors, &DimAtom::opaque);
  }
  return Dim(intern(std::move(sum)));
}

Dim intern_atom(DimAtom atom) {
  if (atom.bounds.low == atom.bounds.high && !is_unbounded(atom.bounds.low)) return atom.bounds.low;
  atom.opaque |= atom.left.is_opaque() || atom.right.is_opaque();
  return dim_of_atom(&intern(std::move(atom)));
}

Dim dim_of_atom(const DimAtom* atom) {
  static thread_local RecentAnswers<Dim> recent;
  const Dim key = reinterpret_cast<intptr_t>(atom);
  const Dim* known = recent.find(key, 0);
  return known ? *known : recent.keep(key, 0, sum_of_terms({{{atom}, 1}}));
}

bool dim_precedes(Dim a, Dim b) { return order_dims(a, b) < 0; }

}  // namespace rw
