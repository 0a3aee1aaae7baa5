#pragma once

// Short lists of sizes.

#include <algorithm>
#include <array>
#include <initializer_list>
#include <span>

#include "engine/graph/tensor.h"

namespace rw {

using IntSpan = std::span<const int64_t>;

/// Sizes, strides or an index, held inline so that running an op allocates nothing.
class Dims {
 public:
  Dims() = default;
  Dims(IntSpan items) { append(items); }
  Dims(std::initializer_list<int64_t> items) { append({items.begin(), items.size()}); }
  Dims(const Dims& other) { append(other); }
  Dims& operator=(const Dims& other) {
    size_ = other.size_;
    std::copy_n(other.begin(), size_, begin());
    return *this;
  }
  static Dims filled(size_t count, int64_t item);

  void push_back(int64_t item);
  Dims& append(IntSpan items);

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t* begin() { return items_.data(); }
  int64_t* end() { return begin() + size_; }
  const int64_t* begin() const { return items_.data(); }
  const int64_t* end() const { return begin() + size_; }
  int64_t& operator[](size_t index) { return items_[index]; }
  int64_t operator[](size_t index) const { return items_[index]; }
  int64_t& back() { return items_[size_ - 1]; }
  int64_t back() const { return items_[size_ - 1]; }

 private:
  std::array<int64_t, kMaxRank> items_;
  size_t size_ = 0;
};

inline bool same_sizes(IntSpan a, IntSpan b) { return std::ranges::equal(a, b); }
/// Row-major strides, in elements.
Dims dense_strides(IntSpan sizes);
/// NumPy's broadcast. Throws when the two do not fit.
Dims broadcast_sizes(IntSpan a, IntSpan b);
/// Strides that read a dense tensor of `sizes` as one of `target`. Throws when it does not fit.
Dims broadcast_strides(IntSpan sizes, IntSpan target);
/// One bit for each axis. Throws for a repeated one.
uint64_t axis_bits(IntSpan axes, size_t rank);
/// `index` counted from the front. Throws outside [-size, size).
int64_t checked_index(int64_t index, int64_t size);
/// Steps a row-major index; false once it wraps around.
bool next_index(Dims& index, IntSpan sizes);
int64_t offset_of(IntSpan index, IntSpan strides);
/// Throws unless the number is small enough that sums and products of a few cannot overflow.
int64_t checked_extent(int64_t number, std::string_view what);

/// A tensor as `outer * inner` lanes of `length` elements that lie `inner` apart.
struct Lanes {
  Lanes(IntSpan sizes, int axis);
  int64_t count() const { return outer * inner; }
  /// Where a lane starts, if lanes have `of_length` elements.
  int64_t start(int64_t lane, int64_t of_length) const {
    return lane / inner * of_length * inner + lane % inner;
  }
  int64_t start(int64_t lane) const { return start(lane, length); }

  int64_t outer, length, inner;
};

}  // namespace rw
