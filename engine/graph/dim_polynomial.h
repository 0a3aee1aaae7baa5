#pragma once

// The normal form of a Dim: a polynomial over symbols, quotients and extremes.

#include <array>
#include <string>
#include <vector>

#include "engine/graph/dim.h"

namespace rw {

/// What a polynomial cannot take apart. Interned: equal atoms are one object.
struct DimAtom {
  enum class Kind : uint8_t { Symbol, Min, Max, FloorDiv };

  Kind kind = Kind::Symbol;
  std::string name;  ///< Of a symbol.
  Dim left, right;   ///< Of the other kinds.
  Bounds bounds;
  bool opaque = false;
};

struct DimTerm {
  std::vector<const DimAtom*> factors;  ///< Sorted; empty in the constant term.
  int64_t coefficient = 0;
  bool operator==(const DimTerm&) const = default;
};

/// A sum of terms, highest degree first. Interned.
struct DimPolynomial {
  std::vector<DimTerm> terms;
  Bounds bounds;
  bool opaque = false;
};

/// No terms for 0.
std::vector<DimTerm> terms_of(Dim dim);
/// Sorts the terms and merges like ones.
Dim sum_of_terms(std::vector<DimTerm> terms);
Dim intern_atom(DimAtom atom);
Dim dim_of_atom(const DimAtom* atom);
/// An order that depends on structure and not on addresses, so that output is reproducible.
bool dim_precedes(Dim a, Dim b);

/// The latest answers of one function of two dims. A model asks the same few things in each layer,
/// and working on polynomials is slow.
template <class Answer>
class RecentAnswers {
 public:
  /// Null if there is none.
  const Answer* find(Dim a, Dim b) const {
    const Entry& entry = entries_[place(a, b)];
    return entry.is_set && entry.a == a && entry.b == b ? &entry.answer : nullptr;
  }
  Answer keep(Dim a, Dim b, Answer answer) {
    entries_[place(a, b)] = {a, b, answer, true};
    return answer;
  }

 private:
  struct Entry {
    Dim a, b;
    Answer answer;
    bool is_set = false;
  };
  static constexpr int kPlaceBits = 8;
  static size_t place(Dim a, Dim b) {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    return (a.hash() * kGoldenRatio + b.hash()) * kGoldenRatio >> (64 - kPlaceBits);
  }

  std::array<Entry, size_t{1} << kPlaceBits> entries_;
};

}  // namespace rw
