#pragma once

// Chooses which images are kept in the kernels' own layout.

#include "runtime/compile/schedule.h"

namespace rw::runtime {

/// Tells the kernels that are `LayoutUser`s their layouts, before any of them has planned.
void choose_layouts(const Schedule& schedule);

}  // namespace rw::runtime
