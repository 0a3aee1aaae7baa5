#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <random>
#include <vector>

#include "engine/graph/graph.h"

namespace rw {

/// The nodes still to be visited, at each level of priority. A failed match leaves a watch on the
/// values that it looked at, so that its root is visited again exactly when one of them changes.
class Worklist {
 public:
  struct Item {
    Node* node;
    size_t level;
  };
  using LevelsOf = std::function<const std::vector<size_t>&(OpName)>;

  /// `levels_of` gives the levels at which an op is visited; 0 goes first. With a seed, each
  /// level's nodes come in random order.
  Worklist(const Graph& graph, size_t level_count, LevelsOf levels_of,
           std::optional<uint64_t> seed);

  void push(const Node& node);
  std::optional<Item> pop();
  /// Until the next `pop`, watches are for the item that the last one gave.
  void watch(const Value& value);
  /// For a match that searched the whole graph.
  void watch_everything();
  /// The value's producer, its operands, or its readers have changed.
  void touch(const Value& value);
  /// Its readers will see another operand, or another type.
  void revisit_readers(const Value& value);

 private:
  struct Watch {
    uint32_t node, level, next;
  };
  struct Level {
    std::deque<uint32_t> nodes;
    std::vector<bool> queued;
  };
  static constexpr uint32_t kNoWatch = UINT32_MAX;

  void push_at(uint32_t node, size_t level);
  void add_watch(uint32_t& head);
  void wake(uint32_t& head);

  const Graph& graph_;
  std::vector<Level> levels_;
  LevelsOf levels_of_;
  std::optional<std::minstd_rand> shuffle_;
  size_t first_level_ = 0;
  Item current_{};
  std::vector<Watch> watches_;
  std::vector<uint32_t> watch_heads_;  ///< By value id.
  uint32_t watching_everything_ = kNoWatch, free_watches_ = kNoWatch;
};

}  // namespace rw
