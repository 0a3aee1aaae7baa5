#pragma once

// The visited set of short walks.

#include <algorithm>
#include <unordered_set>

#include "engine/graph/graph.h"

namespace rw::rewrite {

/// A set of nodes that allocates nothing while it is small, as nearly all are.
class SeenNodes {
 public:
  /// False if it has the node already.
  bool insert(const Node* node) {
    if (std::ranges::find(first_, node) != first_.end()) return false;
    if (first_.size() == kFew) return others_.insert(node).second;
    first_.push_back(node);
    return true;
  }
  bool contains(const Node* node) const {
    return std::ranges::find(first_, node) != first_.end() || others_.contains(node);
  }
  size_t size() const { return first_.size() + others_.size(); }

 private:
  static constexpr uint32_t kFew = 16;
  absl::InlinedVector<const Node*, kFew> first_;
  std::unordered_set<const Node*> others_;
};

}  // namespace rw::rewrite
