#pragma once

// Lets the engine fold constants on the plain kernels.

#include "engine/ops/evaluator.h"

namespace rw {

/// The plain kernels, one op at a time. It lives as long as the process, and is thread-safe.
const Evaluator& reference_evaluator();

}  // namespace rw
