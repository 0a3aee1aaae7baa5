#pragma once

#include <memory>

#include "runtime/compile/context.h"

namespace rw::runtime {

/// The node as one tiled pass on the CPU; null if it has no tile program. The kernel holds the
/// constants that it needs, and reads none from its calls.
std::unique_ptr<Kernel> bind_cpu_tiles(CompileContext& context, const Node& node);

}  // namespace rw::runtime
