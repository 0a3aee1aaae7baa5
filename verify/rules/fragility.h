#pragma once

// The search for numbers that a sound rule handles worse than the original did.

#include "verify/rules/judge/trial.h"

namespace rw::verify {

struct Weakness {
  /// Such as "it overflows sooner: ...".
  std::string difference;
  /// With the inputs that show it.
  Instance instance;
};

/// Tries the instance on NaN and infinities, on huge and tiny numbers, and on numbers that are
/// close together.
std::optional<Weakness> find_weakness(const Instance& instance, TrialRunner& runner,
                                      Sampler& sampler);

}  // namespace rw::verify
