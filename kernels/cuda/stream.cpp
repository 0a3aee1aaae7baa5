#include "kernels/cuda/stream.h"

#include <algorithm>
#include <stdexcept>
#include <string>

namespace rw::cuda {

void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  // Otherwise a later call would report it again.
  static_cast<void>(cudaGetLastError());
  throw std::runtime_error(std::string(call) + " failed: " + cudaGetErrorString(status));
}

OnOurDevice::OnOurDevice() {
  check(cudaGetDevice(&before_), "cudaGetDevice");
  if (before_ != 0) check(cudaSetDevice(0), "cudaSetDevice");
}

OnOurDevice::~OnOurDevice() {
  if (before_ != 0) static_cast<void>(cudaSetDevice(before_));
}

void DeviceFree::operator()(void* memory) const {
  // It fails only once the device is lost, which the run that lost it has reported.
  static_cast<void>(cudaFree(memory));
}

DeviceMemory allocate(size_t bytes) {
  const OnOurDevice device;
  void* memory = nullptr;
  check(cudaMalloc(&memory, std::max<size_t>(bytes, 1)), "cudaMalloc");
  return DeviceMemory(memory);
}

DeviceMemory copy_to_device(const void* host, size_t bytes) {
  const OnOurDevice device;
  DeviceMemory memory = allocate(bytes);
  if (bytes == 0) return memory;
  // cudaMemcpy may return before pageable memory has arrived, and our streams do not wait for it.
  check(cudaMemcpyAsync(memory.get(), host, bytes, cudaMemcpyHostToDevice, cudaStreamPerThread),
        "cudaMemcpyAsync");
  check(cudaStreamSynchronize(cudaStreamPerThread), "cudaStreamSynchronize");
  return memory;
}

}  // namespace rw::cuda
