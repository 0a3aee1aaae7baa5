#pragma once

// Decides which node is tried next.

#include <deque>
#include <map>
#include <optional>
#include <random>
#include <vector>

#include "engine/graph/graph.h"

namespace rw::rewrite {

class RuleIndex;

/// The nodes still to be visited, at each level of priority. A failed match leaves a watch on the
/// values that it looked at, so that its root is visited again exactly when one of them changes.
class Worklist {
 public:
  /// A visit that looks at more nodes than this is wide.
  static constexpr size_t kWide = 128;

  struct Item {
    Node* node;
    size_t level;
  };

  /// A node is visited at level 0 and at those where `index` has rules for it. With a seed, each
  /// level's nodes come in random order.
  Worklist(const Graph& graph, const RuleIndex& index, std::optional<uint64_t> seed);

  void push(const Node& node);
  std::optional<Item> pop();
  /// Until the next `pop`, watches are for the item that the last one gave. This one is for the
  /// value's type, its producer and that node's operands.
  void watch(const Value& value) { add_watch(heads_of(value).making); }
  void watch_readers(const Value& value) { add_watch(heads_of(value).readers); }
  /// For a match that searched the whole graph.
  void watch_everything() { add_watch(watching_everything_); }
  /// The value's type, its producer or that node's operands have changed.
  void touch(const Value& value);
  /// It has gained or lost a reader. A mask that every layer reads does so all the time, and few
  /// matches care.
  void touch_readers(const Value& value);
  /// The visit under way has looked at this many nodes. After a wide one, as many other visits go
  /// before the next of that item, or changes to each of its parts would take quadratic time.
  void charge(size_t nodes);
  /// Its uses from this one on see another operand, or another type.
  void revisit_readers(const Value& value, size_t first_use = 0);

 private:
  struct Watch {
    uint32_t node, level, next;
  };
  struct Level {
    std::deque<uint32_t> nodes;
    std::vector<bool> queued;
  };
  static constexpr uint32_t kNoWatch = UINT32_MAX;

  struct Heads {
    uint32_t making = kNoWatch, readers = kNoWatch;
  };

  Heads& heads_of(const Value& value);
  void push_at(uint32_t node, size_t level);
  std::optional<Item> pop_queued();
  void prefetch_ahead(const Level& level) const;
  void add_watch(uint32_t& head);
  void wake(uint32_t& head);

  const Graph& graph_;
  const RuleIndex& index_;
  std::vector<Level> levels_;
  std::optional<std::minstd_rand> shuffle_;
  size_t first_level_ = 0;
  Item current_{};
  size_t visits_ = 0;
  /// By node id and level: the count of visits from which a wide item may come again.
  std::map<std::pair<uint32_t, size_t>, size_t> rests_;
  /// By that count. They are still marked as queued.
  std::multimap<size_t, Item> resting_;
  std::vector<Watch> watches_;
  std::vector<Heads> watch_heads_;  ///< By value id.
  uint32_t watching_everything_ = kNoWatch, free_watches_ = kNoWatch;
};

}  // namespace rw::rewrite
