#pragma once

// Measures how sensitive a model is to rounding.

#include "runtime/session.h"

namespace rw::verify {

/// Moves each float that a node computes by about its rounding, so that a run shows how far
/// rounding alone moves a model's outputs. Runs 2n and 2n + 1 move opposite ways. A result that
/// overflows becomes NaN and sets `overflowed`, so that the outputs show what depends on it.
ResultHook rounding_nudge(int run, bool& overflowed);

}  // namespace rw::verify
