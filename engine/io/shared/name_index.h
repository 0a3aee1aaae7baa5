#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace rw::io {

/// Numbers borrowed names in the order in which they come. With a million names, the nodes of a
/// std::unordered_map cost more in cache misses than parsing the file does.
class NameIndex {
 public:
  void reserve(size_t count);
  /// False if it has the name already.
  bool add(std::string_view name);
  std::optional<size_t> find(std::string_view name) const;
  const std::vector<std::string_view>& names() const { return names_; }

 private:
  struct Slot {
    uint32_t hash = 0;
    uint32_t number = 0;  ///< Counted from 1; 0 in a free slot.
  };

  /// Of the slot that has the name, or of the free one that would.
  size_t place_of(std::string_view name, uint32_t hash) const;

  std::vector<Slot> slots_;  ///< A power of two, at most half of them in use.
  std::vector<std::string_view> names_;
};

}  // namespace rw::io
