#pragma once

// Finds and loads the CUDA back end.

#include "runtime/compile/options.h"
#include "runtime/interface/device.h"

namespace rw::runtime {

/// Loads the plug-in, which then stays. Throws an Error that says whether the plug-in, the driver
/// or the device is missing.
std::unique_ptr<DeviceBackend> open_cuda(const CudaOptions& options);

}  // namespace rw::runtime
