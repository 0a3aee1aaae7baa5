#pragma once

#include "runtime/interface/kernel.h"

namespace rw {

/// Adds the built-in CPU kernels, best first.
void register_cpu_kernels(KernelRegistry& registry);

}  // namespace rw
