// The plug-in's entry.

#include <stdexcept>

#include "kernels/cuda/product.h"
#include "runtime/backends/cuda/binding.h"
#include "runtime/backends/cuda/driver.h"
#include "runtime/backends/cuda/queue.h"
#include "runtime/backends/cuda/tiles.h"

namespace rw::cuda {
namespace {

constexpr int kMachineCode[] = {RWENGINE_MACHINE_CODE};

/// Of the first visible device.
int find_capability() {
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "cudaDriverGetVersion");
  // A driver runs the machine code of any toolkit of its major version.
  require_driver(driver, CUDART_VERSION / 1000 * 1000);
  int devices = 0, major = 0, minor = 0;
  const cudaError_t status = cudaGetDeviceCount(&devices);
  if (status != cudaErrorNoDevice) check(status, "cudaGetDeviceCount");
  if (status == cudaErrorNoDevice || devices == 0)
    throw std::runtime_error("the CUDA device is missing: the driver sees no GPU");
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0),
        "cudaDeviceGetAttribute");
  check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, 0),
        "cudaDeviceGetAttribute");
  if (major < 8) {
    throw std::runtime_error("the CUDA device is too old: it has compute capability " +
                             dotted(major, minor) + ", and the kernels need 8.0");
  }
  const int capability = 10 * major + minor;
  require_code(driver, CUDART_VERSION, kMachineCode, capability);
  return capability;
}

class CudaBackend final : public DeviceBackend {
 public:
  explicit CudaBackend(bool allows_tf32) : allows_tf32_(allows_tf32) {}

  void register_kernels(KernelRegistry& registry) override {
    add_attention_kernels(registry);
    add_conv_kernels(registry);
    add_elementwise_kernels(registry);
    add_linear_kernels(registry);
    add_movement_kernels(registry);
    add_norm_kernels(registry);
    add_reduction_kernels(registry);
    add_weight_only_kernels(registry);
  }
  std::unique_ptr<Kernel> bind_tiles(Tiles tiles) override { return tiles_.bind(std::move(tiles)); }
  std::string notice_for(const NodeInfo& node) const override { return sparse_notice(node); }

  std::shared_ptr<void> allocate(size_t bytes) override { return cuda::allocate(bytes); }
  std::shared_ptr<void> upload(const void* host, size_t bytes) override {
    return copy_to_device(host, bytes);
  }
  std::unique_ptr<DeviceQueue> open_queue() override {
    return make_queue(blas_.get(), allows_tf32_);
  }

 private:
  bool allows_tf32_;
  TileBinder tiles_{find_capability()};
  BlasHandle blas_ = open_blas();
};

}  // namespace
}  // namespace rw::cuda

extern "C" __attribute__((visibility("default"))) rw::DeviceBackend* rwengine_open_device(
    int api_version, bool allows_tf32) {
  if (api_version != rw::kKernelApiVersion) {
    throw std::runtime_error("the CUDA plug-in is from another version of rwengine");
  }
  return new rw::cuda::CudaBackend(allows_tf32);
}
