#pragma once

// A tensor that a session keeps between runs, on the host or on a device.

#include <memory>

#include "engine/graph/tensor.h"
#include "runtime/interface/device.h"

namespace rw::runtime {

/// Where a tensor's elements are.
struct Whereabouts {
  std::byte* data = nullptr;
  bool is_on_device = false;
  /// If not 0, it is `[batch, heads, rows, size]`, and each head has room for this many rows.
  int64_t room = 0;
};

/// Null without a device.
struct DeviceAccess {
  DeviceBackend* backend = nullptr;
  DeviceQueue* queue = nullptr;
};

class HeldValue {
 public:
  /// Makes a place for such a tensor, with any contents. Memory that is large enough is kept.
  void reserve(DType new_dtype, std::span<const int64_t> new_sizes, bool on_device, int64_t room,
               const DeviceAccess& device);
  /// Copies all the elements, which have this value's type and sizes.
  void fill_from(const Whereabouts& from, const DeviceAccess& device) const;

  DType dtype = DType::Undefined;
  Sizes sizes;
  Whereabouts place;

 private:
  std::shared_ptr<void> memory_;
  size_t capacity_ = 0;
};

}  // namespace rw::runtime
