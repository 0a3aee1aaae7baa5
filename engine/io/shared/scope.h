#pragma once

// Resolves value names while a graph is read.

#include <absl/container/flat_hash_map.h>

#include <string_view>
#include <vector>

#include "engine/graph/graph.h"

namespace rw::io {

constexpr int kMaxSubgraphDepth = 30;

/// What the names of a file mean inside one graph, while it is read. Reading an outer value from a
/// subgraph captures it. Names are borrowed, and must outlive the scope.
class Scope {
 public:
  explicit Scope(Graph& graph) : graph_(graph) {}
  /// For a subgraph of a node in `outer`. All the node's subgraphs add to the same `captures`.
  Scope(Graph& graph, Scope& outer, std::vector<Value*>& captures);

  Graph& graph() const { return graph_; }
  bool is_outermost() const { return outer_ == nullptr; }
  void reserve(size_t count) { values_.reserve(count); }
  /// Throws if this graph has the name already.
  void define(std::string_view name, Value* value);
  /// Null unless this graph itself has the name.
  Value* find_local(std::string_view name) const;
  /// Null if no enclosing graph has it either.
  Value* find(std::string_view name);
  /// "; did you mean 'x'?" or "".
  std::string suggest(std::string_view name) const;

 private:
  Graph& graph_;
  Scope* outer_ = nullptr;
  std::vector<Value*>* captures_ = nullptr;
  int depth_ = 0;
  absl::flat_hash_map<std::string_view, Value*> values_;
};

/// The dim of an input that the file leaves without a name.
Dim unnamed_dim(std::string_view input, size_t axis);
/// The name to save for a symbolic dim; null if it has none.
const std::string* saved_dim_name(Dim dim);

/// Makes `tensor` the default of `input`. Throws if it does not fit the input's type.
void set_default(Value& input, Tensor tensor);

}  // namespace rw::io
