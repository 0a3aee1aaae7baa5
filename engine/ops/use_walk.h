#pragma once

// Follows a value to the standard ops that read it, also inside subgraphs and the bodies of fused
// ops. So what is asked of a fused op, a user's too, is answered by its body.

#include <absl/functional/function_ref.h>

#include <deque>
#include <unordered_map>

#include "engine/ops/op_set.h"

namespace rw {

class UseWalk {
 public:
  explicit UseWalk(const OpSet& ops) : ops_(ops) {}

  /// Calls `same` with each value that stands for `value` across such a boundary, and `read` with
  /// each other use. A body's values live as long as the walk.
  void step(const Value& value, absl::FunctionRef<void(Value&)> same,
            absl::FunctionRef<void(Use)> read);
  /// The node itself, or the model's node whose body it is in.
  const Node& origin(const Node& node) const;

 private:
  const Graph* body_of(const Node& node);

  const OpSet& ops_;
  std::deque<Graph> graphs_;
  std::unordered_map<const Node*, const Graph*> bodies_;
  std::unordered_map<const Node*, const Node*> origins_;
  /// The node's result for each output of a body.
  std::unordered_multimap<const Value*, Value*> results_;
};

}  // namespace rw
