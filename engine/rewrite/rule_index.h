#pragma once

#include <span>
#include <vector>

#include "engine/lang/ast.h"

namespace rw {

/// Rules by level, by the op of their root, and by an op that must feed the root. A level is a
/// phase and a priority. Level 0 is the clean-up's; lower levels go first.
class RuleIndex {
 public:
  /// Indexes those of `rules` whose phase is between `first` and `last`.
  RuleIndex(std::span<const lang::Definition* const> rules, lang::Phase first, lang::Phase last);

  size_t level_count() const { return level_count_; }
  bool empty() const { return level_count_ == 1; }
  /// 0, and the levels with a rule for this op.
  const std::vector<size_t>& levels_of(OpName op) const { return entry_of(op).levels; }
  /// The places in `rules` of those that could match at this node, in source order.
  void find(const Node& root, size_t level, std::vector<size_t>& found) const;

 private:
  struct Candidate {
    size_t level;
    /// One more than the index of the op that must feed the root; 0 for any.
    uint32_t feeder;
    size_t rule;
    auto operator<=>(const Candidate&) const = default;
  };
  struct Entry {
    std::vector<size_t> levels{0};
    std::vector<Candidate> candidates;  ///< Sorted.
  };
  const Entry& entry_of(OpName op) const {
    return op.index() < by_op_.size() ? by_op_[op.index()] : no_rules_;
  }

  std::vector<Entry> by_op_;
  Entry no_rules_;
  size_t level_count_ = 1;
};

}  // namespace rw
