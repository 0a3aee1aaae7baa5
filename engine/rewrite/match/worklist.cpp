#include "engine/rewrite/match/worklist.h"

#include <utility>

#include "engine/rewrite/match/rule_index.h"

namespace rw::rewrite {

Worklist::Worklist(const Graph& graph, const RuleIndex& index, std::optional<uint64_t> seed)
    : graph_(graph), index_(index), levels_(index.level_count()) {
  if (seed) shuffle_.emplace(*seed + 1);
}

void Worklist::push(const Node& node) {
  push_at(node.id(), 0);
  index_.for_each_level(node, [&](size_t level) { push_at(node.id(), level); });
}

void Worklist::push_at(uint32_t node, size_t level) {
  std::vector<bool>& queued = levels_[level].queued;
  if (node >= queued.size()) queued.resize(size_t{node} * 2 + 1);
  if (queued[node]) return;
  queued[node] = true;
  levels_[level].nodes.push_back(node);
  first_level_ = std::min(first_level_, level);
}

void Worklist::charge(size_t nodes) {
  if (nodes > kWide) rests_[{current_.node->id(), current_.level}] = visits_ + nodes;
}

std::optional<Worklist::Item> Worklist::pop() {
  for (++visits_;;) {
    const bool is_due = !resting_.empty() && resting_.begin()->first <= visits_;
    std::optional<Item> item = is_due ? std::nullopt : pop_queued();
    if (!item && resting_.empty()) return item;
    if (!item) {
      item = resting_.extract(resting_.begin()).mapped();
    } else if (const auto rest = rests_.find({item->node->id(), item->level});
               rest != rests_.end() && rest->second > visits_) {
      resting_.emplace(rest->second, *item);
      continue;
    }
    levels_[item->level].queued[item->node->id()] = false;
    if (item->node->is_removed()) continue;
    current_ = *item;
    charge(item->node->operands().size());
    return item;
  }
}

std::optional<Worklist::Item> Worklist::pop_queued() {
  for (; first_level_ < levels_.size(); ++first_level_) {
    Level& level = levels_[first_level_];
    if (!level.nodes.empty()) {
      // Level 0 infers and folds, which must follow the graph's order.
      if (shuffle_ && first_level_ > 0)
        std::swap(level.nodes.front(), level.nodes[(*shuffle_)() % level.nodes.size()]);
      prefetch_ahead(level);
      Node& node = graph_.node_at(level.nodes.front());
      level.nodes.pop_front();
      return Item{&node, first_level_};
    }
  }
  return std::nullopt;
}

void Worklist::prefetch_ahead(const Level& level) const {
  // In a large graph, each level's pass finds its nodes gone from the cache.
  constexpr size_t kNodesAhead = 4, kValuesAhead = 2, kCacheLine = 64;
  if (level.nodes.size() <= kNodesAhead) return;
  const auto prefetch = [](const auto& object) {
    for (size_t offset = kCacheLine; offset <= sizeof object; offset += kCacheLine)
      __builtin_prefetch(reinterpret_cast<const char*>(&object + 1) - offset + kCacheLine - 1);
  };
  prefetch(graph_.node_at(level.nodes[kNodesAhead]));
  const Node& nearer = graph_.node_at(level.nodes[kValuesAhead]);
  for (const Value* value : {nearer.input(0), nearer.output()}) {
    if (value) prefetch(*value);
  }
}

void Worklist::add_watch(uint32_t& head) {
  const Watch watch{current_.node->id(), static_cast<uint32_t>(current_.level), head};
  if (head != kNoWatch && watches_[head].node == watch.node && watches_[head].level == watch.level)
    return;
  if (free_watches_ == kNoWatch) {
    head = static_cast<uint32_t>(watches_.size());
    watches_.push_back(watch);
  } else {
    head = std::exchange(free_watches_, watches_[free_watches_].next);
    watches_[head] = watch;
  }
}

Worklist::Heads& Worklist::heads_of(const Value& value) {
  if (value.id() >= watch_heads_.size()) watch_heads_.resize(graph_.value_id_limit());
  return watch_heads_[value.id()];
}

void Worklist::wake(uint32_t& head) {
  while (head != kNoWatch) {
    Watch& watch = watches_[head];
    push_at(watch.node, watch.level);
    head = std::exchange(watch.next, std::exchange(free_watches_, head));
  }
}

void Worklist::revisit_readers(const Value& value, size_t first_use) {
  // `redirect_uses` reverses their order.
  for (size_t place = value.uses().size(); place-- > first_use;) {
    const Use use = value.uses()[place];
    push(*use.node);
    for (const Value* result : use.node->outputs()) touch(*result);
  }
}

void Worklist::touch(const Value& value) {
  if (value.id() < watch_heads_.size()) wake(watch_heads_[value.id()].making);
  wake(watching_everything_);
}

void Worklist::touch_readers(const Value& value) {
  if (value.id() < watch_heads_.size()) wake(watch_heads_[value.id()].readers);
  wake(watching_everything_);
}

}  // namespace rw::rewrite
