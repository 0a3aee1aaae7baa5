#pragma once

#include "runtime/compile/program.h"

namespace rw::runtime {

/// Tells the kernels that are `LayoutUser`s their layouts, before any of them has planned.
void choose_layouts(const Program& program);

}  // namespace rw::runtime
