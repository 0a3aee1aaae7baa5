#pragma once

// Says which unknown ops stand in the way of fusions, and how to declare them.

#include "engine/explain/selection.h"

namespace rw::explain {

/// A message for each op whose unknown shapes reach a node at which one of the `fuse` rules could
/// start, and for each foreign op whose body does not cover a node. The model must be inferred.
std::vector<std::string> advise_on_unknown_ops(const Model& model, const Rules& rules);

}  // namespace rw::explain
