#pragma once

// What is settled about memory before any size is known: when each value is born and dies. The
// session's arena gives the addresses as it runs, so no size needs to be known ahead of its step.

#include "runtime/compile/schedule.h"

namespace rw::runtime {

/// Whether its result is its first input's memory under other sizes.
bool is_view_step(const Step& step);

/// Moves the steps that depend only on constants and sizes to the front, and sets `prologue`.
void hoist_prologue(Schedule& schedule);

/// Sets what each step releases and may overwrite, and forgets the inputs that nothing reads.
void plan_lifetimes(Schedule& schedule);

/// Marks the values that can be computed straight into the caller's tensors.
void place_model_outputs(Schedule& schedule);

}  // namespace rw::runtime
