#pragma once

// The edits that opset conversion is written in.

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "engine/graph/graph.h"

namespace rw::passes {

/// Changes a node in place. A node that becomes several stays as the last of them, and so keeps
/// its results.
struct NodeEdit {
  Graph& graph;
  Node& node;

  bool is(std::initializer_list<std::string_view> ops) const {
    return std::ranges::find(ops, node.op.str()) != ops.end();
  }
  bool is_reduction() const { return node.op.str().starts_with("Reduce"); }
  bool is_softmax() const { return is({"Softmax", "LogSoftmax", "Hardmax"}); }
  int64_t integer(std::string_view name, int64_t fallback) const {
    return node.attributes.get_or(name, fallback);
  }
  std::string text(std::string_view name, const char* fallback = "") const {
    return node.attributes.get_or<std::string>(name, fallback);
  }

  Value* list(const Ints& integers) const { return graph.add_constant(Tensor::list(integers)); }
  /// Null removes the input.
  void set_input(size_t slot, Value* value) const;
  /// Adds a node, without inferring it, that is listed just before this one.
  Value* add(OpName op, std::initializer_list<Value*> inputs, Attributes attributes = {}) const;
  void become(OpName op, std::initializer_list<Value*> inputs, Attributes attributes = {}) const;
};

}  // namespace rw::passes
