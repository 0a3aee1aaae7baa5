#pragma once

// Finds which numbers of an instance a rule leaves open.

#include <set>

#include "verify/rules/judge/trial.h"

namespace rw::verify {

/// The numbers that took the place of one constant's, or of one attribute.
struct Weights {
  DType dtype;
  std::vector<double> numbers;
};

/// Decides by experiment: a number is open if the rule does the same once it has been moved. That
/// also exposes a guard which admits only a tiny range about the one value that is right.
class WeightFinder {
 public:
  WeightFinder(TrialRunner& runner, Sampler& sampler) : runner_(runner), sampler_(sampler) {}

  /// Moves each open float constant and attribute to numbers that are in no way special.
  std::vector<Weights> generalize(Instance& instance);

 private:
  /// `set` puts the numbers into the instance.
  std::optional<Weights> try_moving(const Instance& instance, const Weights& old,
                                    const std::string& place,
                                    absl::FunctionRef<void(const std::vector<double>&)> set);

  TrialRunner& runner_;
  Sampler& sampler_;
  std::string outcome_;
  /// Places and numbers that an earlier instance showed to be fixed.
  std::set<std::pair<std::string, double>> fixed_;
};

}  // namespace rw::verify
