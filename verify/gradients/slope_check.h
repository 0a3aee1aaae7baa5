#pragma once

// Holds the gradients of one small graph against its finite differences.

#include <optional>
#include <string>

#include "verify/rules/instances/instance.h"

namespace rw::verify {

struct SlopeCheck {
  /// False where the graph is not smooth, or has no value, at these inputs.
  bool compared = false;
  std::optional<std::string> difference;
};

/// `backward` is the instance's graph, differentiated with respect to `wrt`. Both run in f64, and
/// each of those inputs moves along a random direction. Throws if the instance cannot run.
SlopeCheck check_slopes(const Instance& instance, const Model& backward,
                        const std::vector<std::string>& wrt, Random& random);

}  // namespace rw::verify
