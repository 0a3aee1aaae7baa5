#include "runtime/compile/device_model.h"

#include "runtime/compile/constants.h"

namespace rw::runtime {

std::byte* DeviceModel::resident(const Tensor& constant) {
  const std::lock_guard lock(mutex_);
  for (const Weights& known : weights_) {
    if (known.source.shares_bytes_with(constant)) return static_cast<std::byte*>(known.copy.get());
  }
  weights_.push_back(
      {constant, backend_->upload(constant.resolved().bytes(), constant.byte_size())});
  evict(constant);
  return static_cast<std::byte*>(weights_.back().copy.get());
}

bool is_host_operand(OpName op, size_t slot) {
  return slot > 0 && has_trait(op, Trait::TakesSizes);
}

}  // namespace rw::runtime
