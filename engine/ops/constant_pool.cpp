#include "engine/ops/constant_pool.h"

#include <algorithm>

namespace rw {
namespace {

size_t content_hash(const Tensor& tensor) {
  const std::string_view bytes(reinterpret_cast<const char*>(tensor.bytes()), tensor.byte_size());
  return std::hash<std::string_view>()(bytes) + tensor.sizes().size();
}

}  // namespace

Value* ConstantPool::find(const Tensor& tensor) const {
  if (tensor.byte_size() > kMostBytes || by_hash_.empty()) return nullptr;
  const auto [first, last] = by_hash_.equal_range(content_hash(tensor));
  const auto found =
      std::find_if(first, last, [&](auto& entry) { return entry.second->tensor == tensor; });
  return found == last ? nullptr : found->second;
}

void ConstantPool::add(Value& constant) {
  if (constant.tensor.byte_size() <= kMostBytes)
    by_hash_.emplace(content_hash(constant.tensor), &constant);
}

}  // namespace rw
