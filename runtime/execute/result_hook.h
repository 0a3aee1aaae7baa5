#pragma once

// A way for the verifier to disturb a run.

#include "engine/graph/graph.h"
#include "runtime/interface/kernel.h"

namespace rw {

/// Sees each result of a plain kernel before any other node does, and may change it.
using ResultHook =
    std::function<void(const Node&, std::span<const TensorView> inputs, const TensorView& result)>;

}  // namespace rw
