#pragma once

// What a plug-in for a device with its own memory gives the runtime, besides kernels. Like
// runtime/interface/kernel.h it is plain data and virtual calls. Failures are thrown as
// std::exception.

#include "runtime/interface/tiles.h"

namespace rw {

/// A session's work on the device, done in order.
class DeviceQueue {
 public:
  virtual ~DeviceQueue() = default;
  /// For `KernelCall::stream`.
  virtual void* stream() = 0;
  /// The host memory is free again on return.
  virtual void upload(void* device, const void* host, size_t bytes) = 0;
  /// Done by the next `wait`.
  virtual void download(void* host, const void* device, size_t bytes) = 0;
  /// Within the device.
  virtual void copy(void* to, const void* from, size_t bytes) = 0;
  /// Throws for what went wrong in the work so far, such as an index out of range.
  virtual void wait() = 0;
  /// Keeps the kernels that `work` queues, in place of any earlier ones, and does not run them.
  virtual void record(absl::FunctionRef<void()> work) = 0;
  virtual void replay() = 0;
};

/// A model's hold on the device. It outlives its kernels, queues and memory.
class DeviceBackend {
 public:
  virtual ~DeviceBackend() = default;
  virtual void register_kernels(KernelRegistry& registry) = 0;
  /// Null declines.
  virtual std::unique_ptr<Kernel> bind_tiles(Tiles tiles) = 0;
  /// What the user should hear of a node that a kernel took, or nothing.
  virtual std::string notice_for(const NodeInfo& node) const = 0;

  /// 256-byte aligned.
  virtual std::shared_ptr<void> allocate(size_t bytes) = 0;
  /// A copy of host memory that every queue may read at once.
  virtual std::shared_ptr<void> upload(const void* host, size_t bytes) = 0;
  virtual std::unique_ptr<DeviceQueue> open_queue() = 0;
};

/// The plug-in's one export, under the name below. It throws if there is no driver or device.
using OpenDevice = DeviceBackend*(int api_version, bool allows_tf32);
constexpr const char* kOpenDeviceSymbol = "rwengine_open_device";

}  // namespace rw
