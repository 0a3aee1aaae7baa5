#pragma once

// The CPU back end's entry points.

#include "runtime/interface/tiles.h"

namespace rw {

/// Adds the built-in CPU kernels, best first.
void register_cpu_kernels(KernelRegistry& registry);
/// One tiled pass; see `Backends::bind_host_tiles`.
std::unique_ptr<Kernel> bind_cpu_tiles(Tiles tiles, std::shared_ptr<const Kernel> product);

}  // namespace rw
