#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <type_traits>

namespace rw {

/// A list of plain items whose first `N` lie in the object, and so cost no allocation.
template <class T, uint32_t N>
  requires std::is_trivial_v<T>
class SmallList {
 public:
  SmallList() = default;
  explicit SmallList(std::span<const T> items) { append(items); }
  SmallList(const SmallList& other) { append(other); }
  SmallList& operator=(const SmallList& other) {
    if (this == &other) return *this;
    size_ = 0;
    append(other);
    return *this;
  }
  ~SmallList() { release(); }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const T* data() const { return capacity_ > N ? spilled_ : inner_; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size_; }
  T& operator[](size_t index) { return capacity_ > N ? spilled_[index] : inner_[index]; }
  const T& operator[](size_t index) const { return data()[index]; }
  const T& back() const { return data()[size_ - 1]; }

  void push_back(T item) {
    if (size_ == capacity_) grow();
    (*this)[size_++] = item;
  }
  /// `items` must lie elsewhere.
  void append(std::span<const T> items) {
    for (const T item : items) push_back(item);
  }
  void pop_back() { --size_; }
  void clear() { size_ = 0; }

 private:
  void grow() {
    T* larger = new T[2 * size_t{capacity_}];
    std::copy_n(data(), size_, larger);
    release();
    spilled_ = larger;
    capacity_ *= 2;
  }
  void release() {
    if (capacity_ > N) delete[] spilled_;
  }

  uint32_t size_ = 0, capacity_ = N;
  union {
    T inner_[N];
    T* spilled_ = nullptr;
  };
};

}  // namespace rw
