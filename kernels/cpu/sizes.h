#pragma once

// Arithmetic on sizes and strides.

#include <array>
#include <cstddef>
#include <cstdint>

namespace rw::cpu {

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t step) { return ceil_div(a, step) * step; }

/// Fewer elements than this, each touched once, are not worth a second thread.
constexpr int64_t kElementGrain = 8192;

constexpr int kMaxAxes = 8;
/// In elements; 0 along an axis that is broadcast.
using Strides = std::array<int64_t, kMaxAxes>;

/// The axes that a kernel loops over.
struct Extents {
  int rank = 0;
  std::array<int64_t, kMaxAxes> sizes{};

  int64_t count() const {
    int64_t product = 1;
    for (int axis = 0; axis < rank; ++axis) product *= sizes[axis];
    return product;
  }
  /// Where an operand has the element that is number `index` in row-major order.
  int64_t offset(int64_t index, const Strides& strides) const {
    int64_t sum = 0;
    for (int axis = rank - 1; axis > 0; --axis) {
      sum += index % sizes[axis] * strides[axis];
      index /= sizes[axis];
    }
    return rank > 0 ? sum + index * strides[0] : 0;
  }
};

template <class T>
struct Strided {
  T* data = nullptr;
  Strides strides{};
};

/// Hands out 64-byte aligned parts of a caller's scratch memory. With no memory it only counts, so
/// the code that lays scratch out also tells its size.
class Scratch {
 public:
  explicit Scratch(std::byte* memory = nullptr) : memory_(memory) {}

  template <class T = float>
  T* take(int64_t count) {
    std::byte* part = memory_ ? memory_ + used_ : nullptr;
    used_ += round_up(count * static_cast<int64_t>(sizeof(T)), 64);
    return reinterpret_cast<T*>(part);
  }
  size_t used() const { return used_; }

 private:
  std::byte* memory_;
  size_t used_ = 0;
};

}  // namespace rw::cpu
