#pragma once

// Finds the rules that could match at a node.

#include <algorithm>
#include <span>
#include <vector>

#include "engine/rewrite/match/outline.h"

namespace rw::rewrite {

/// Rules by the op of their root, by an op that must feed the root, and by level. A level is a
/// rank. Level 0 is the clean-up's; lower levels go first.
class RuleIndex {
 public:
  /// Indexes those of `rules` whose phase is between `first` and `last`.
  RuleIndex(std::span<const lang::Definition* const> rules, lang::Phase first, lang::Phase last);

  size_t level_count() const { return level_count_; }
  bool empty() const { return level_count_ == 1; }
  /// Calls `visit`, perhaps twice, with each level that has a rule for this node and its inputs.
  template <class Visit>
  void for_each_level(const Node& root, Visit visit) const {
    for_each_bucket(root, [&](const Bucket& bucket) {
      for (const Level& level : bucket) visit(level.number);
    });
  }
  /// The places in `rules` of those that could match at this node, in source order.
  void find(const Node& root, size_t level, std::vector<size_t>& found) const;
  const Outline& outline(size_t rule) const { return outlines_[rule]; }

 private:
  struct Level {
    size_t number;
    std::vector<size_t> rules;
  };
  using Bucket = std::vector<Level>;

  void add(OpName root, size_t bucket, size_t level, size_t rule);
  template <class Visit>
  void for_each_bucket(const Node& root, Visit visit) const {
    if (root.op.index() >= by_op_.size() || by_op_[root.op.index()].empty()) return;
    const std::vector<Bucket>& buckets = by_op_[root.op.index()];
    // Each change to an operand of a wide node asks this again.
    if (root.inputs().size() > std::max<size_t>(buckets.size(), 64))
      return void(std::ranges::for_each(buckets, visit));
    visit(buckets[0]);
    for (const Value* input : root.inputs()) {
      const Node* feeder = input ? input->producer() : nullptr;
      if (feeder && feeder->op.index() + 1 < buckets.size()) visit(buckets[feeder->op.index() + 1]);
    }
  }

  /// By the root's op: the rules for any inputs, and then those for each feeding op.
  std::vector<std::vector<Bucket>> by_op_;
  std::vector<Outline> outlines_;
  size_t level_count_ = 1;
};

}  // namespace rw::rewrite
