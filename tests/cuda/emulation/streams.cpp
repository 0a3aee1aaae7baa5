// The CUDA runtime's devices, streams, graphs and errors.

#include <utility>
#include <vector>

#include "tests/cuda/emulation/machine.h"

struct CUgraph_st {
  std::vector<std::function<void()>> work;
};
struct CUgraphExec_st : CUgraph_st {};
struct CUstream_st {
  /// Null unless the stream is being captured.
  CUgraph_st* graph = nullptr;
};

namespace rw::emulation {
namespace {

std::string unreported_fault, reported_fault;
int captured_streams = 0;

CUgraph_st* graph_of(cudaStream_t stream) {
  return stream && stream != cudaStreamPerThread ? stream->graph : nullptr;
}

}  // namespace

Controls& controls() {
  static Controls the_controls;
  return the_controls;
}

void report_fault(const std::string& message) {
  if (unreported_fault.empty()) unreported_fault = message;
}

bool is_any_stream_captured() { return captured_streams > 0; }

void enqueue(cudaStream_t stream, const std::function<void()>& work) {
  if (controls().current_device != 0) return report_fault("work on another device");
  if (!stream) return report_fault("work on the default stream");
  if (CUgraph_st* graph = graph_of(stream)) return graph->work.push_back(work);
  with_memory_open(work);
}

cudaError_t enqueue_kernel(dim3 grid, dim3 block, cudaStream_t stream,
                           const std::function<void()>& kernel) {
  // Partial warps and blocks of several dimensions are valid CUDA, which this does not emulate.
  if (grid.x == 0 || grid.y == 0 || grid.z == 0 || grid.x > INT32_MAX || grid.y > 65535 ||
      grid.z > 65535 || block.x == 0 || block.x > 1024 || block.x % kLanes != 0 ||
      block.y * block.z != 1) {
    return cudaErrorInvalidConfiguration;
  }
  ++controls().queued_kernels;
  enqueue(stream, [=] { run_grid({grid.x, grid.y, grid.z}, block.x, kernel); });
  return cudaSuccess;
}

}  // namespace rw::emulation

using namespace rw::emulation;

const char* cudaGetErrorString(cudaError_t error) {
  if (error != cudaErrorLaunchFailure) reported_fault = "error " + std::to_string(error);
  return reported_fault.c_str();
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = controls().driver_version;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = controls().device_count;
  return *count == 0 ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = controls().current_device;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  controls().current_device = device;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  const bool is_major = attribute == cudaDevAttrComputeCapabilityMajor;
  if (device != 0 || (!is_major && attribute != cudaDevAttrComputeCapabilityMinor))
    return cudaErrorInvalidValue;
  *value = is_major ? controls().capability / 10 : controls().capability % 10;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  if (controls().current_device != 0) return cudaErrorInvalidDevice;
  *stream = new CUstream_st;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (graph_of(stream)) return cudaErrorStreamCaptureUnsupported;
  ++controls().waits;
  finish_uploads();
  if (unreported_fault.empty()) return cudaSuccess;
  reported_fault = std::exchange(unreported_fault, "");
  return cudaErrorLaunchFailure;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  if (graph_of(stream)) return cudaErrorIllegalState;
  stream->graph = new CUgraph_st;
  ++captured_streams;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  if (!graph_of(stream)) return cudaErrorIllegalState;
  *graph = std::exchange(stream->graph, nullptr);
  --captured_streams;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* ready, cudaGraph_t graph, unsigned long long) {
  *ready = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t stream) {
  if (!ready) return cudaErrorInvalidValue;
  ++controls().graph_launches;
  for (const std::function<void()>& work : ready->work) enqueue(stream, work);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t ready) {
  delete ready;
  return cudaSuccess;
}
