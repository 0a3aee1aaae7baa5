#pragma once

// Immutable, shared arrays, which may be mapped from a file or computed on demand.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/graph/dtype.h"

namespace rw {

/// The shape of a real tensor.
using Sizes = std::vector<int64_t>;

constexpr size_t kMaxRank = 64;
constexpr int64_t kMaxTensorBytes = int64_t{1} << 36;

/// The product of `sizes`. Throws for a negative size, or past kMaxRank or kMaxTensorBytes.
int64_t element_count(std::span<const int64_t> sizes);
/// The bytes that such a tensor takes, with types under 8 bits packed. Throws likewise.
size_t byte_count(DType dtype, std::span<const int64_t> sizes);
/// `axis` counted from the front. Throws outside [-rank, rank).
size_t checked_axis(int64_t axis, size_t rank);
std::string to_string(std::span<const int64_t> sizes);

/// A dense row-major array. Copies share the bytes, which only their creator may write.
/// A String tensor's bytes are, per element, a little-endian u64 length and the text.
class Tensor {
 public:
  /// No tensor; tests false.
  Tensor() = default;

  /// Uninitialised and 64-byte aligned.
  static Tensor allocate(DType dtype, Sizes sizes);
  static Tensor zeros(DType dtype, Sizes sizes);
  /// Borrows `bytes`, which are aligned for the type and live as long as `owner` (may be null).
  static Tensor view(DType dtype, Sizes sizes, std::span<const std::byte> bytes,
                     std::shared_ptr<const void> owner);
  /// Computed when first read, so that large derived weights need not all be in memory.
  /// A recipe that only copies bytes, to align them, names them as `misaligned` and keeps them
  /// alive.
  static Tensor deferred(DType dtype, Sizes sizes, std::function<Tensor()> recipe,
                         std::span<const std::byte> misaligned = {});
  /// Deferred likewise, by a recipe that writes `work` bytes, those of its deferred inputs too.
  static Tensor derived(DType dtype, Sizes sizes, std::function<Tensor()> recipe, size_t work);
  /// Converts each number to `dtype`, which must be computable.
  static Tensor from_numbers(DType dtype, Sizes sizes, std::span<const double> numbers);
  static Tensor from_integers(DType dtype, Sizes sizes, std::span<const int64_t> integers);
  static Tensor scalar(DType dtype, double number);
  /// A one-dimensional i64 tensor.
  static Tensor list(const std::vector<int64_t>& integers);

  explicit operator bool() const { return storage_ != nullptr; }
  DType dtype() const { return dtype_; }
  const Sizes& sizes() const { return sizes_; }
  int rank() const { return static_cast<int>(sizes_.size()); }
  int64_t count() const { return count_; }
  size_t byte_size() const { return byte_size_; }

  /// A deferred tensor is computed here, and keeps the result.
  const std::byte* bytes() const;
  std::byte* mutable_bytes() { return const_cast<std::byte*>(bytes()); }
  template <class T>
  const T* data() const {
    return reinterpret_cast<const T*>(bytes());
  }
  template <class T>
  T* mutable_data() {
    return reinterpret_cast<T*>(mutable_bytes());
  }

  bool is_deferred() const;
  /// A deferred tensor's bytes where they can be read without computing it; else empty.
  std::span<const std::byte> misaligned_bytes() const;
  /// The bytes that `resolved` would write, once it and its sources have let go of their values.
  size_t pending_work() const;
  /// The same values in memory. A deferred tensor is computed afresh, and keeps them only once
  /// that has happened many times.
  Tensor resolved() const;
  /// For the maker of a derived tensor, before any other thread sees it. It has the values of
  /// `computed` until it lets go of them and is deferred again, or keeps them for good.
  void hold(const Tensor& computed) const;
  void let_go() const;
  void keep() const;
  /// The same bytes under another shape.
  Tensor reshaped(Sizes sizes) const;
  bool shares_bytes_with(const Tensor& other) const { return storage_ == other.storage_; }

  /// One element of a computable type, converted. For small tensors and tests, not for kernels.
  double number(int64_t index) const;
  int64_t integer(int64_t index) const;
  void set_number(int64_t index, double number);
  void set_integer(int64_t index, int64_t integer);
  std::vector<double> numbers() const;
  std::vector<int64_t> integers() const;

  /// Same type, shape and bytes.
  bool operator==(const Tensor& other) const;

 private:
  struct Storage;
  Tensor(DType dtype, Sizes sizes);
  Tensor run_recipe() const;

  std::shared_ptr<Storage> storage_;
  Sizes sizes_;
  int64_t count_ = 0;
  size_t byte_size_ = 0;
  DType dtype_ = DType::Undefined;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};
using NamedTensors = std::vector<NamedTensor>;

}  // namespace rw
