#include "runtime/backends/cuda/queue.h"

#include <cstring>
#include <stdexcept>

namespace rw::cuda {
namespace {

template <class Object>
using Owned = std::unique_ptr<Object, cudaError_t (*)(Object*)>;

Owned<CUstream_st> create_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  return {stream, cudaStreamDestroy};
}

/// Uploads pass through this much pinned memory, from which the device reads them when it gets
/// there.
constexpr size_t kStagingBytes = size_t{4} << 20;

Owned<void> allocate_staging() {
  void* memory = nullptr;
  check(cudaMallocHost(&memory, kStagingBytes), "cudaMallocHost");
  return {memory, cudaFreeHost};
}

class StreamQueue final : public DeviceQueue {
 public:
  StreamQueue(cublasLtContext* blas, bool allows_tf32)
      : stream_{handle_.get(), static_cast<IndexFault*>(fault_.get()), blas, workspace_.get(),
                allows_tf32} {
    clear_fault();
  }

  ~StreamQueue() override {
    // A run that failed may have left uploads that still read the staging memory.
    static_cast<void>(cudaStreamSynchronize(stream_.handle));
  }

  void* stream() override { return &stream_; }
  void upload(void* device, const void* host, size_t bytes) override {
    if (bytes == 0) return;
    if (bytes > kStagingBytes) {
      // The wait is short beside such a copy.
      transfer(device, host, bytes, cudaMemcpyHostToDevice);
      return synchronize();
    }
    if (staged_bytes_ + bytes > kStagingBytes) synchronize();
    void* staged = static_cast<char*>(staging_.get()) + staged_bytes_;
    std::memcpy(staged, host, bytes);
    staged_bytes_ += (bytes + 255) / 256 * 256;
    transfer(device, staged, bytes, cudaMemcpyHostToDevice);
  }
  void download(void* host, const void* device, size_t bytes) override {
    transfer(host, device, bytes, cudaMemcpyDeviceToHost);
  }
  void copy(void* to, const void* from, size_t bytes) override {
    transfer(to, from, bytes, cudaMemcpyDeviceToDevice);
  }

  void wait() override {
    IndexFault fault{};
    download(&fault, stream_.fault, sizeof fault);
    synchronize();
    if (fault.happened == 0) return;
    clear_fault();
    throw std::runtime_error("index " + std::to_string(fault.index) +
                             " is out of range for an axis of size " + std::to_string(fault.size));
  }

  void record(absl::FunctionRef<void()> work) override {
    const OnOurDevice device;
    recording_.reset();
    // In this mode the sessions of other threads may go on allocating.
    check(cudaStreamBeginCapture(stream_.handle, cudaStreamCaptureModeThreadLocal),
          "cudaStreamBeginCapture");
    cudaGraph_t graph = nullptr;
    try {
      work();
    } catch (...) {
      if (cudaStreamEndCapture(stream_.handle, &graph) == cudaSuccess) cudaGraphDestroy(graph);
      throw;
    }
    check(cudaStreamEndCapture(stream_.handle, &graph), "cudaStreamEndCapture");
    const Owned<CUgraph_st> owner(graph, cudaGraphDestroy);
    cudaGraphExec_t ready = nullptr;
    check(cudaGraphInstantiate(&ready, graph, 0), "cudaGraphInstantiate");
    recording_.reset(ready);
  }

  void replay() override {
    const OnOurDevice device;
    check(cudaGraphLaunch(recording_.get(), stream_.handle), "cudaGraphLaunch");
  }

 private:
  void transfer(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) const {
    const OnOurDevice device;
    if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, kind, stream_.handle), "cudaMemcpyAsync");
  }
  void synchronize() {
    check(cudaStreamSynchronize(stream_.handle), "cudaStreamSynchronize");
    staged_bytes_ = 0;
  }
  void clear_fault() const {
    const OnOurDevice device;
    check(cudaMemsetAsync(stream_.fault, 0, sizeof(IndexFault), stream_.handle), "cudaMemsetAsync");
  }

  DeviceMemory fault_ = allocate(sizeof(IndexFault)), workspace_ = allocate(kBlasWorkspaceBytes);
  Owned<void> staging_ = allocate_staging();
  size_t staged_bytes_ = 0;
  Owned<CUstream_st> handle_ = create_stream();
  Owned<CUgraphExec_st> recording_{nullptr, cudaGraphExecDestroy};
  Stream stream_;
};

}  // namespace

std::unique_ptr<DeviceQueue> make_queue(cublasLtContext* blas, bool allows_tf32) {
  const OnOurDevice device;
  return std::make_unique<StreamQueue>(blas, allows_tf32);
}

}  // namespace rw::cuda
