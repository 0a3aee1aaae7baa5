#pragma once

// The plug-in's side of a session's device queue.

#include "kernels/cuda/stream.h"
#include "runtime/interface/device.h"

namespace rw::cuda {

/// One CUDA stream, and the CUDA graph of its last recording.
std::unique_ptr<DeviceQueue> make_queue(cublasLtContext* blas, bool allows_tf32);

}  // namespace rw::cuda
