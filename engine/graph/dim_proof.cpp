// Proves comparisons of dims from their atoms' bounds.

#include <algorithm>

#include "engine/graph/dim.h"
#include "engine/graph/dim_polynomial.h"

namespace rw {
namespace {

constexpr int kMaxCaseSplits = 4;

Dim replace_atom(Dim dim, const DimAtom* atom, Dim replacement) {
  Dim sum;
  for (const DimTerm& term : terms_of(dim)) {
    Dim part = term.coefficient;
    for (const DimAtom* factor : term.factors) {
      part = part * (factor == atom ? replacement : dim_of_atom(factor));
    }
    sum = sum + part;
  }
  return sum;
}

/// Counting each atom from its lower bound shows, say, that `batch * seq - seq` is not negative.
bool is_non_negative_from_lower_bounds(Dim dim) {
  Dim shifted;
  for (const DimTerm& term : dim.polynomial()->terms) {
    Dim part = term.coefficient;
    for (const DimAtom* factor : term.factors) {
      if (factor->bounds.low == INT64_MIN) return false;
      part = part * (dim_of_atom(factor) + factor->bounds.low);
    }
    shifted = shifted + part;
  }
  if (shifted.is_opaque() && !dim.is_opaque()) return false;  // overflowed
  return std::ranges::all_of(terms_of(shifted), [](auto& term) { return term.coefficient >= 0; });
}

bool is_non_negative(Dim dim, int splits) {
  const Bounds bounds = dim.bounds();
  if (bounds.low >= 0 || bounds.high < 0) return bounds.low >= 0;
  if (dim.polynomial()->terms[0].factors.size() > 1 && is_non_negative_from_lower_bounds(dim)) {
    return true;
  }
  if (splits == 0) return false;
  for (const DimTerm& term : dim.polynomial()->terms) {
    for (const DimAtom* atom : term.factors) {
      if (atom->kind == DimAtom::Kind::Symbol) continue;
      const auto holds_for = [&](Dim side) {
        return is_non_negative(replace_atom(dim, atom, side), splits - 1);
      };
      const bool linear = dim.polynomial()->terms[0].factors.size() == 1;
      if (atom->kind == DimAtom::Kind::FloorDiv) {
        if (!linear || !atom->right.is_constant() || atom->right.value() < 1) continue;
        // n * floor(a / n) lies between a - (n - 1) and a.
        const Dim worst = term.coefficient > 0 ? atom->left - (atom->right - 1) : atom->left;
        const Dim scaled = replace_atom(dim, atom, 0) * atom->right + worst * term.coefficient;
        return is_non_negative(scaled + (atom->right - 1), splits - 1);
      }
      const bool either = linear && (atom->kind == DimAtom::Kind::Max) == (term.coefficient > 0);
      return either ? holds_for(atom->left) || holds_for(atom->right)
                    : holds_for(atom->left) && holds_for(atom->right);
    }
  }
  return false;
}

}  // namespace

std::optional<bool> compare_less_equal(Dim a, Dim b) {
  if (a == b || a.bounds().high <= b.bounds().low) return true;
  if (a.bounds().low > b.bounds().high) return false;
  static thread_local RecentAnswers<std::optional<bool>> recent;
  if (const std::optional<bool>* known = recent.find(a, b)) return *known;
  if (is_non_negative(b - a, kMaxCaseSplits)) return recent.keep(a, b, true);
  if (is_non_negative(a - b - 1, kMaxCaseSplits)) return recent.keep(a, b, false);
  return recent.keep(a, b, std::nullopt);
}

std::optional<bool> compare_equal(Dim a, Dim b) {
  if (a == b || (a.is_constant() && b.is_constant())) return a == b;
  const std::optional<bool> below = compare_less_equal(a, b);
  if (below == false) return false;
  const std::optional<bool> above = compare_less_equal(b, a);
  if (above == false) return false;
  return below && above ? std::optional(true) : std::nullopt;
}

}  // namespace rw
