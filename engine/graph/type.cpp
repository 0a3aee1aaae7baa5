#include "engine/graph/type.h"

#include "engine/base/text.h"

namespace rw {

std::optional<Sizes> Type::sizes() const {
  if (!shape) return std::nullopt;
  Sizes all;
  all.reserve(shape->size());
  for (const Dim dim : *shape) {
    if (!dim.is_constant()) return std::nullopt;
    all.push_back(dim.value());
  }
  return all;
}

Type type_of(const Tensor& tensor) {
  return {tensor.dtype(), Shape(tensor.sizes().begin(), tensor.sizes().end())};
}

std::string to_string(const Shape& shape) {
  return "[" + join(shape, ", ", [](Dim dim) { return printable(to_string(dim)); }) + "]";
}

std::string to_string(const Type& type) {
  return std::string(dtype_name(type.dtype)) + (type.shape ? to_string(*type.shape) : "[...]");
}

}  // namespace rw
