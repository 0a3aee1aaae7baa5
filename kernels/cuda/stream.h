#pragma once

// A CUDA stream with its library handles, and device memory.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>

#include "kernels/cuda/array.h"

struct cublasLtContext;

namespace rw::cuda {

/// Throws a std::runtime_error that names `call`, unless it succeeded.
void check(cudaError_t status, const char* call);

/// CUDA's calls go to the thread's current device, which the host program may have chosen. This
/// makes it the first one, which is ours, for a scope.
class OnOurDevice {
 public:
  OnOurDevice();
  OnOurDevice(const OnOurDevice&) = delete;
  ~OnOurDevice();

 private:
  int before_ = 0;
};

struct DeviceFree {
  void operator()(void* memory) const;
};
using DeviceMemory = std::unique_ptr<void, DeviceFree>;

/// 256-byte aligned.
DeviceMemory allocate(size_t bytes);
/// A copy of host memory that any stream may read at once.
DeviceMemory copy_to_device(const void* host, size_t bytes);

/// What cuBLASLt recommends for sm_90.
constexpr size_t kBlasWorkspaceBytes = size_t{32} << 20;

/// Where kernels are queued, and what they need besides their operands.
struct Stream {
  cudaStream_t handle = nullptr;
  /// In device memory.
  IndexFault* fault = nullptr;
  cublasLtContext* blas = nullptr;
  void* blas_workspace = nullptr;
  /// Whether f32 products may round their factors to TF32.
  bool allows_tf32 = false;
};

}  // namespace rw::cuda
