#pragma once

// The items of a session's sequences.

#include <span>
#include <unordered_map>
#include <vector>

#include "runtime/execute/frame.h"

namespace rw::runtime {

/// A sequence's slot holds an empty arena block, which names a list here and counts its holders.
/// The slot's one size says how much of the list it is. A list only ever grows, so sequences that
/// differ at their ends share one, and appending takes constant time. Items are shared, not copied.
class SequenceStore {
 public:
  explicit SequenceStore(Arena& arena);
  SequenceStore(const SequenceStore&) = delete;
  SequenceStore& operator=(const SequenceStore&) = delete;

  /// Makes the slot an empty sequence.
  void start(Slot& sequence);
  /// Valid until the next `insert`.
  std::span<const Slot> items(const Slot& sequence) const;
  /// These two change only this slot, and no other holder of the sequence. `insert` throws unless
  /// `item` is a tensor of the other items' type.
  void insert(Slot& sequence, size_t place, const Slot& item);
  void erase(Slot& sequence, size_t place);
  /// Forgets all lists, once the arena is cleared.
  void clear() { lists_.clear(); }

 private:
  /// Gives the slot a list of its own, with the same items.
  std::vector<Slot>& detach(Slot& sequence);

  Arena& arena_;
  std::unordered_map<Arena::BlockId, std::vector<Slot>> lists_;
};

}  // namespace rw::runtime
