#pragma once

// Proves that a rewrite keeps the results of small graphs, over the reals and for all values.

#include <optional>
#include <set>

#include "verify/rules/judge/trial.h"

namespace rw::verify {

struct Proof {
  int64_t instances = 0;
  std::set<std::string> assumptions;
};

/// Empty unless each instance that the method can take is proved, and there is one. That refutes
/// nothing.
std::optional<Proof> prove_on(std::span<const Instance* const> instances, TrialRunner& runner,
                              Sampler& sampler);

}  // namespace rw::verify
