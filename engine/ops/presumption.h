#pragma once

// Lets a rule's comparisons of dims lean on assumptions that have not been made yet, to learn
// whether making them would let the rule fire.

#include <absl/functional/function_ref.h>

#include <optional>
#include <unordered_map>
#include <vector>

#include "engine/graph/dim_assumptions.h"

namespace rw {

using DimComparison = std::optional<bool> (*)(Dim, Dim);

class Presumption {
 public:
  /// `symbols` are the graph's as they are now. Candidates that add nothing to them are dropped.
  Presumption(const DimAssumptions& candidates, const std::map<std::string, Dim>& symbols);

  bool is_idle() const { return open_.empty(); }
  /// Runs `work`, in which `decide` may lean on the candidates. True if it did.
  bool leans(absl::FunctionRef<void()> work);
  /// The least of the candidates that gives the answers of the last `leans`.
  DimAssumptions needed() const;

  /// `compare(a, b)`, or else its answer under the candidates of the `leans` that is running.
  static std::optional<bool> decide(DimComparison compare, Dim a, Dim b);
  /// How often `decide` has leant in this thread. What is found meanwhile must not be kept.
  static size_t count();

 private:
  struct Question {
    DimComparison compare;
    Dim a, b;
  };

  Dim presumed(Dim dim);

  DimAssumptions open_;
  std::vector<Question> answered_;
  std::unordered_map<const DimPolynomial*, Dim> presumed_;
};

}  // namespace rw
