#pragma once

// A model's weights and kernels on a device.

#include <mutex>

#include "engine/ops/op_set.h"
#include "runtime/interface/device.h"

namespace rw::runtime {

/// What the sessions of one model share on a device: the back end, and the weights.
class DeviceModel {
 public:
  explicit DeviceModel(std::unique_ptr<DeviceBackend> backend) : backend_(std::move(backend)) {}

  DeviceBackend& backend() const { return *backend_; }
  /// Its copy in device memory, made when first asked for.
  std::byte* resident(const Tensor& constant);

 private:
  struct Weights {
    Tensor source;
    std::shared_ptr<void> copy;
  };

  std::unique_ptr<DeviceBackend> backend_;
  std::mutex mutex_;
  std::vector<Weights> weights_;
};

/// Whether the input holds sizes, axes or bounds. Device kernels get those in host memory.
bool is_host_operand(OpName op, size_t slot);

}  // namespace rw::runtime
