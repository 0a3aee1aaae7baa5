#pragma once

// The back ends, as they are handed to the compiler.

#include "engine/ops/evaluator.h"
#include "runtime/interface/device.h"
#include "runtime/interface/op_call.h"

namespace rw {

struct Backends {
  /// Computes constants.
  const Evaluator& evaluator;
  /// Null for an op that has none.
  PlainKernel (*find_plain_kernel)(OpName);
  /// Null, with the next, if only plain kernels are to run.
  void (*register_host_kernels)(KernelRegistry&) = nullptr;
  /// Null declines. `product` multiplies the factors, if there are any.
  std::unique_ptr<Kernel> (*bind_host_tiles)(Tiles,
                                             std::shared_ptr<const Kernel> product) = nullptr;
  /// Null unless the model runs on a device with its own memory.
  std::unique_ptr<DeviceBackend> device;
};

}  // namespace rw
