#include "engine/rewrite/match/root_search.h"

#include <algorithm>
#include <unordered_set>

#include "engine/lang/analysis.h"

namespace rw::rewrite {
namespace {

constexpr int kMaxSearchDepth = 64;

struct Anchors {
  std::vector<Value*> certain, possible;
};

void add_anchors(const lang::Pattern& pattern, lang::Frame& frame, bool certain, Anchors& found) {
  using enum lang::Pattern::Kind;
  if (pattern.kind == Type || (pattern.kind == Keyword && pattern.slot < 0)) return;
  if (Value* value = pattern.kind == Name ? lang::cell(frame, pattern.slot).value() : nullptr) {
    (certain ? found.certain : found.possible).push_back(value);
  }
  certain &= pattern.kind != Alternatives && pattern.kind != Optional && !pattern.is_per_item;
  for (const auto* parts : {&pattern.parts, &pattern.wrapped, &pattern.keywords}) {
    for (const lang::Pattern& part : *parts) {
      add_anchors(part, frame, certain, found);
      certain &= !pattern.is_optional_node;
    }
  }
}

}  // namespace

std::vector<Value*> anchors(const lang::Pattern& pattern, lang::Frame& frame) {
  Anchors found;
  add_anchors(pattern, frame, true, found);
  if (found.certain.empty()) return found.possible;
  return {
      std::ranges::min(found.certain, {}, [](const Value* value) { return value->uses().size(); })};
}

std::vector<Node*> find_roots(const lang::Pattern& pattern, lang::Frame& frame, const Graph& graph,
                              uint32_t node_limit, Worklist* worklist) {
  std::vector<Value*> front = anchors(pattern, frame);
  std::vector<Node*> nodes;
  if (front.empty()) {
    if (worklist) worklist->watch_everything();
    nodes = graph.sorted_nodes();
  }
  std::unordered_set<const Node*> seen;
  const auto visit = [&](Node* node) {
    if (!node || !seen.insert(node).second) return false;
    nodes.push_back(node);
    return true;
  };
  if (pattern.kind == lang::Pattern::Kind::Bind && !front.empty()) visit(front[0]->producer());
  for (int depth = lang::pattern_depth(pattern, kMaxSearchDepth); depth > 0; --depth) {
    for (const Value* value : std::exchange(front, {})) {
      if (worklist) worklist->watch_readers(*value);
      for (const Use use : value->uses()) {
        if (visit(use.node))
          front.insert(front.end(), use.node->outputs().begin(), use.node->outputs().end());
      }
    }
  }
  const std::vector<OpName> ops = lang::top_ops(pattern).ops;
  std::erase_if(nodes, [&](const Node* node) {
    return node->id() >= node_limit || std::ranges::count(ops, node->op) == 0;
  });
  std::ranges::sort(nodes, {},
                    [](const Node* node) { return std::pair(node->position, node->id()); });
  return nodes;
}

}  // namespace rw::rewrite
