#pragma once

// An element type with a symbolic shape.

#include <optional>
#include <string>
#include <vector>

#include "engine/graph/dim.h"
#include "engine/graph/tensor.h"

namespace rw {

using Shape = std::vector<Dim>;

/// What is known of a value before running. Sequences, maps and optionals have neither part.
struct Type {
  DType dtype = DType::Undefined;
  std::optional<Shape> shape;  ///< Empty when even the rank is unknown.

  /// -1 if unknown.
  int rank() const { return shape ? static_cast<int>(shape->size()) : -1; }
  /// The shape, if every dim is a constant.
  std::optional<Sizes> sizes() const;
  bool operator==(const Type&) const = default;
};

Type type_of(const Tensor& tensor);
std::string to_string(const Shape& shape);
/// As in rules: "f32[batch, 4]".
std::string to_string(const Type& type);

}  // namespace rw
