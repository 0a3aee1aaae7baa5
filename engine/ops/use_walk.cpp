#include "engine/ops/use_walk.h"

#include <algorithm>

#include "engine/graph/walk.h"
#include "engine/ops/expand.h"

namespace rw {

/// Null too if the body asks for a type that is not known.
const Graph* UseWalk::body_of(const Node& node) {
  if (!ops_.has_own_body(node)) return nullptr;
  const auto [entry, is_new] = bodies_.try_emplace(&node);
  if (!is_new) return entry->second;
  Refusable<Graph> expanded = try_expand_node(ops_, node);
  if (!expanded) return nullptr;
  const Graph& body = graphs_.emplace_back(std::move(*expanded));
  for (Value* result : node.outputs())
    results_.emplace(body.outputs()[result->index()].value, result);
  for_each_node(body, [&](const Node& inner) { origins_[&inner] = &origin(node); });
  return entry->second = &body;
}

const Node& UseWalk::origin(const Node& node) const {
  const auto found = origins_.find(&node);
  return found == origins_.end() ? node : *found->second;
}

void UseWalk::step(const Value& value, absl::FunctionRef<void(Value&)> same,
                   absl::FunctionRef<void(Use)> read) {
  for (auto [outer, last] = results_.equal_range(&value); outer != last; ++outer)
    same(*outer->second);
  for (const Use use : value.uses()) {
    const std::span<Value* const> inputs = use.node->inputs();
    if (use.slot >= inputs.size()) {
      for (const Graph* subgraph : use.node->subgraphs()) {
        for (Value* capture : subgraph->captures()) {
          if (capture->index() + inputs.size() == use.slot) same(*capture);
        }
      }
    } else if (const Graph* body = body_of(*use.node)) {
      same(*body->inputs()[use.slot - std::ranges::count(inputs.first(use.slot), nullptr)]);
    } else {
      read(use);
    }
  }
}

}  // namespace rw
