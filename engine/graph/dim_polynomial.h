#pragma once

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

}  // namespace rw
