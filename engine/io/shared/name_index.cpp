#include "engine/io/shared/name_index.h"

#include <bit>
#include <utility>

#include "engine/base/huge_pages.h"

namespace rw::io {
namespace {

uint32_t name_hash(std::string_view name) {
  return static_cast<uint32_t>(std::hash<std::string_view>()(name));
}

}  // namespace

void NameIndex::reserve(size_t count) {
  if (2 * count <= slots_.size()) return;
  const std::vector<Slot> old = std::exchange(slots_, {});
  const size_t size = std::bit_ceil(2 * count);
  slots_.reserve(size);
  prefer_huge_pages(slots_.data(), size * sizeof(Slot));
  slots_.resize(size);
  names_.reserve(slots_.size() / 2);
  for (const Slot slot : old) {
    if (slot.number != 0) slots_[place_of(names_[slot.number - 1], slot.hash)] = slot;
  }
}

size_t NameIndex::place_of(std::string_view name, uint32_t hash) const {
  const size_t mask = slots_.size() - 1;
  for (size_t place = hash & mask;; place = (place + 1) & mask) {
    const Slot slot = slots_[place];
    if (slot.number == 0 || (slot.hash == hash && names_[slot.number - 1] == name)) return place;
  }
}

bool NameIndex::add(std::string_view name) {
  reserve(names_.size() + 1);
  const uint32_t hash = name_hash(name);
  Slot& slot = slots_[place_of(name, hash)];
  if (slot.number != 0) return false;
  names_.push_back(name);
  slot = {hash, static_cast<uint32_t>(names_.size())};
  return true;
}

std::optional<size_t> NameIndex::find(std::string_view name) const {
  const uint32_t number = slots_.empty() ? 0 : slots_[place_of(name, name_hash(name))].number;
  return number == 0 ? std::nullopt : std::optional<size_t>(number - 1);
}

}  // namespace rw::io
