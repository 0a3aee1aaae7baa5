#pragma once

// Block storage for nodes and values, which point at each other.

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "engine/base/huge_pages.h"

namespace rw {

/// A list whose items never move. Unlike std::deque, which would allocate each large item alone,
/// it keeps them in blocks that grow with it, so that a pass over them streams through memory.
template <class T>
class StableList {
 public:
  StableList() = default;
  StableList(StableList&& other) noexcept { swap(other); }
  StableList& operator=(StableList&& other) noexcept {
    StableList(std::move(other)).swap(*this);
    return *this;
  }
  ~StableList() {
    while (size_ > 0) pop_back();
    for (const auto& [block, count] : blocks_) std::allocator<T>().deallocate(block, count);
  }

  size_t size() const { return size_; }
  T& operator[](size_t index) const { return *places_[index]; }
  T& back() const { return *places_[size_ - 1]; }

  template <class... Arguments>
  T& emplace_back(Arguments&&... arguments) {
    if (size_ == places_.size()) add_place();
    T& item = *std::construct_at(places_[size_], std::forward<Arguments>(arguments)...);
    ++size_;
    return item;
  }
  void pop_back() { std::destroy_at(places_[--size_]); }

 private:
  void add_place() {
    constexpr size_t kFewestItems = 4, kMostItems = (size_t{32} << 20) / sizeof(T);
    if (!blocks_.empty() && places_.back() + 1 < blocks_.back().first + blocks_.back().second)
      return places_.push_back(places_.back() + 1);
    const size_t count = std::clamp(size_ / 2, kFewestItems, kMostItems);
    T* block = blocks_.emplace_back(std::allocator<T>().allocate(count), count).first;
    prefer_huge_pages(block, count * sizeof(T));
    places_.push_back(block);
  }
  void swap(StableList& other) noexcept {
    blocks_.swap(other.blocks_);
    places_.swap(other.places_);
    std::swap(size_, other.size_);
  }

  std::vector<std::pair<T*, size_t>> blocks_;
  std::vector<T*> places_;  ///< Of the items, and of those that were popped.
  size_t size_ = 0;
};

}  // namespace rw
