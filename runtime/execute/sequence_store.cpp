#include "runtime/execute/sequence_store.h"

#include "engine/base/error.h"

namespace rw::runtime {

SequenceStore::SequenceStore(Arena& arena) : arena_(arena) {
  arena.on_free = [this](Arena::BlockId block) {
    for (const Slot& item : lists_.at(block)) arena_.release(item.block);
    lists_.erase(block);
  };
}

void SequenceStore::start(Slot& sequence) {
  sequence = {.block = arena_.allocate(0), .sizes = {0}};
  arena_.watch(sequence.block);
  lists_.try_emplace(sequence.block);
}

std::span<const Slot> SequenceStore::items(const Slot& sequence) const {
  return std::span(lists_.at(sequence.block)).first(sequence.sizes[0]);
}

void SequenceStore::insert(Slot& sequence, size_t place, const Slot& item) {
  if (!item.is_tensor()) fail("the items of a sequence must be tensors");
  const std::span<const Slot> others = items(sequence);
  if (!others.empty() && others[0].dtype != item.dtype) {
    fail("a sequence of {} cannot take an item of {}", dtype_name(others[0].dtype),
         dtype_name(item.dtype));
  }
  std::vector<Slot>& shared = lists_.at(sequence.block);
  std::vector<Slot>& list = place == shared.size() ? shared : detach(sequence);
  list.insert(list.begin() + static_cast<int64_t>(place), item);
  arena_.retain(item.block);
  ++sequence.sizes[0];
}

void SequenceStore::erase(Slot& sequence, size_t place) {
  if (place + 1 < items(sequence).size()) {
    std::vector<Slot>& list = detach(sequence);
    arena_.release(list[place].block);
    list.erase(list.begin() + static_cast<int64_t>(place));
  }
  --sequence.sizes[0];
}

std::vector<Slot>& SequenceStore::detach(Slot& sequence) {
  const Slot shared = sequence;
  start(sequence);
  sequence.sizes = shared.sizes;
  std::vector<Slot>& list = lists_.at(sequence.block);
  for (const Slot& item : items(shared)) arena_.retain(list.emplace_back(item).block);
  arena_.release(shared.block);
  return list;
}

}  // namespace rw::runtime
