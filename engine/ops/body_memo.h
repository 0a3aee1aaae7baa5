#pragma once

// Remembers what came of the bodies of recent nodes. Models repeat their layers, so the last few
// answers spare most expansions.

#include <algorithm>
#include <deque>
#include <optional>

#include "engine/ops/op_set.h"

namespace rw {

/// A body may read a constant this small, say for its scale; a larger one counts by its type.
constexpr int64_t kSteeringElements = 256;

/// All that the expansion of a node depends on.
class BodyKey {
 public:
  BodyKey(const OpSet& ops, const Node& node);
  bool fits(const OpSet& ops, const Node& node) const;

 private:
  OpName op_;
  size_t results_;
  std::vector<uint64_t> fingerprints_;
  Attributes attributes_;
  std::vector<std::optional<Value>> inputs_;
};

template <class Answer>
class BodyMemo {
 public:
  /// Null if no recent node was like this one. Valid until the next `add`.
  const Answer* find(const OpSet& ops, const Node& node) const {
    const auto found = std::ranges::find_if(
        recent_, [&](const auto& entry) { return entry.first.fits(ops, node); });
    return found == recent_.end() ? nullptr : &found->second;
  }

  void add(const OpSet& ops, const Node& node, Answer answer) {
    constexpr size_t kRemembered = 32;
    if (recent_.size() == kRemembered) recent_.pop_back();
    recent_.emplace_front(BodyKey(ops, node), std::move(answer));
  }

 private:
  std::deque<std::pair<BodyKey, Answer>> recent_;
};

}  // namespace rw
