#pragma once

// The arrays that go into and come out of a run, and their files.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#pragma GCC visibility push(default)
namespace rwengine {

namespace detail {
struct Access;
}

/// Element types, numbered as in ONNX. A tensor may also carry an ONNX type that has no name here.
enum class DType : uint8_t {
  Undefined = 0,
  F32 = 1,
  U8 = 2,
  I8 = 3,
  U16 = 4,
  I16 = 5,
  I32 = 6,
  I64 = 7,
  Bool = 9,
  F16 = 10,
  F64 = 11,
  U32 = 12,
  U64 = 13,
  BF16 = 16,
};

template <class T>
constexpr DType dtype_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "T must be a number or bool");
  if (std::is_same_v<T, bool>) return DType::Bool;
  if (std::is_floating_point_v<T>)
    return sizeof(T) == 8 ? DType::F64 : sizeof(T) == 4 ? DType::F32 : DType::F16;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? DType::I8 : DType::U8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? DType::I16 : DType::U16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? DType::I32 : DType::U32;
  return std::is_signed_v<T> ? DType::I64 : DType::U64;
}

using Shape = std::vector<int64_t>;

/// A dense row-major array in host memory. Copies share the elements.
class Tensor {
 public:
  /// No tensor: its type is Undefined, and it has no elements.
  Tensor();
  /// Filled with zeros.
  Tensor(DType dtype, Shape shape);
  /// Copies `bytes`, which must be just enough for the shape.
  Tensor(DType dtype, Shape shape, std::span<const std::byte> bytes);
  template <class T>
  Tensor(Shape shape, const std::vector<T>& values)
      : Tensor(dtype_of<T>(), std::move(shape), std::as_bytes(std::span(values))) {}
  Tensor(Shape shape, const std::vector<bool>& values);
  // With no moves, no handle is ever left hollow.
  Tensor(const Tensor&) = default;
  Tensor& operator=(const Tensor&) = default;

  DType dtype() const;
  const Shape& shape() const;
  std::span<std::byte> bytes() const;
  /// Throws unless T is the element type. The elements of f16 and bf16 are reached by `bytes`.
  template <class T>
  std::span<T> values() const {
    const std::span<std::byte> all = bytes_of(dtype_of<std::remove_const_t<T>>());
    return {reinterpret_cast<T*>(all.data()), all.size() / sizeof(T)};
  }

 private:
  friend struct detail::Access;
  std::span<std::byte> bytes_of(DType expected) const;
  struct State;
  std::shared_ptr<State> state_;
};

using Tensors = std::map<std::string, Tensor>;

/// Files are `.npz`, `.safetensors` or `.json`.
Tensors load_tensors(const std::filesystem::path& path);
void save_tensors(const Tensors& tensors, const std::filesystem::path& path);

}  // namespace rwengine
#pragma GCC visibility pop
