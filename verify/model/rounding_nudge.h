#pragma once

#include "runtime/session.h"

namespace rw {

/// Moves each float that a node computes by about its rounding, so that a run shows how far
/// rounding alone moves a model's outputs. A result that overflowed becomes the largest float, as
/// it might in a kernel that works in a wider type. Runs 2n and 2n + 1 move opposite ways.
ResultHook rounding_nudge(int run);

}  // namespace rw
