#pragma once

// Gives a node that no registered kernel takes to a back end as a tile program.

#include "runtime/compile/context.h"

namespace rw::runtime {

/// Null if the node has no tile program. The kernel holds the constants that it needs, and reads
/// none from its calls.
std::unique_ptr<Kernel> bind_host_tiles(CompileContext& context, const Node& node);
std::unique_ptr<Kernel> bind_device_tiles(CompileContext& context, const Node& node);

}  // namespace rw::runtime
