// The public Tensor, over the engine's.

#include <algorithm>

#include "api/access.h"
#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/io/tensor_file.h"

namespace rwengine {
namespace {

rw::DType storable_dtype(DType dtype) {
  const auto inner = static_cast<rw::DType>(dtype);
  if (static_cast<int>(dtype) >= rw::kDTypeCount || rw::dtype_bits(inner) == 0)
    rw::fail("a tensor cannot have the element type numbered {}", static_cast<int>(dtype));
  return inner;
}

}  // namespace

Tensor::Tensor() {
  static const auto none = std::make_shared<State>();
  state_ = none;
}

Tensor::Tensor(DType dtype, Shape shape)
    : Tensor(detail::Access::wrap(rw::Tensor::zeros(storable_dtype(dtype), std::move(shape)))) {}

Tensor::Tensor(DType dtype, Shape shape, std::span<const std::byte> bytes)
    : Tensor(detail::Access::wrap(rw::Tensor::allocate(storable_dtype(dtype), std::move(shape)))) {
  if (bytes.size() != this->bytes().size()) {
    rw::fail("{} takes {} bytes, but {} were given", to_string(rw::type_of(state_->tensor)),
             this->bytes().size(), bytes.size());
  }
  std::ranges::copy(bytes, this->bytes().begin());
}

Tensor::Tensor(Shape shape, const std::vector<bool>& values)
    : Tensor(DType::Bool, std::move(shape),
             std::as_bytes(
                 std::span<const uint8_t>(std::vector<uint8_t>(values.begin(), values.end())))) {}

DType Tensor::dtype() const { return static_cast<DType>(state_->tensor.dtype()); }

const Shape& Tensor::shape() const { return state_->tensor.sizes(); }

std::span<std::byte> Tensor::bytes() const {
  rw::Tensor& tensor = state_->tensor;
  return {tensor ? tensor.mutable_bytes() : nullptr, tensor.byte_size()};
}

std::span<std::byte> Tensor::bytes_of(DType expected) const {
  if (!state_->tensor) rw::fail("this tensor is empty, and has no type");
  if (expected != dtype()) {
    rw::fail("this tensor holds {}, not {}", rw::dtype_name(state_->tensor.dtype()),
             rw::dtype_name(static_cast<rw::DType>(expected)));
  }
  return bytes();
}

Tensors detail::copy_of(const rw::NamedTensors& tensors) {
  Tensors copies;
  for (const auto& [name, tensor] : tensors) {
    copies[name] = Tensor(static_cast<DType>(tensor.dtype()), tensor.sizes(),
                          {tensor.bytes(), tensor.byte_size()});
  }
  return copies;
}

Tensors load_tensors(const std::filesystem::path& path) {
  return detail::copy_of(rw::load_tensors(path));
}

void save_tensors(const Tensors& tensors, const std::filesystem::path& path) {
  rw::NamedTensors named;
  for (const auto& [name, tensor] : tensors) {
    named.push_back({name, detail::Access::inside(tensor)});
    if (!named.back().tensor) rw::fail("'{}' holds no tensor", rw::printable(name));
  }
  rw::save_tensors(named, path);
}

}  // namespace rwengine
