#pragma once

// Orders and names a graph's parts for saving.

#include <absl/container/flat_hash_set.h>

#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "engine/ops/op_set.h"

namespace rw::io {

/// Hands out names that differ from each other, and from those of an outer set.
class UniqueNames {
 public:
  explicit UniqueNames(const UniqueNames* outer = nullptr) : outer_(outer) {}

  void reserve(size_t count) { taken_.reserve(count); }
  /// Takes `name`, which must outlive this set, if it is free.
  bool claim(std::string_view name);
  /// Takes `base` if it is free, and else `base_N`.
  std::string_view invent(const std::string& base);

 private:
  const UniqueNames* outer_;
  absl::flat_hash_set<std::string_view> taken_;
  std::unordered_map<std::string, int64_t> suffixes_;
  std::deque<std::string> invented_;
};

/// What a file lists of a graph, in which order and under which names. Names are unique, also
/// against enclosing graphs. Inputs and outputs keep theirs, and so does the first holder of any
/// other, so that saving a loaded file renames nothing.
class Layout {
 public:
  Layout(const OpSet& ops, const Graph& graph);
  /// For a subgraph of `holder`, which is a node of `outer`.
  Layout(const Layout& outer, const Node& holder, const Graph& graph);

  const Graph& graph() const { return graph_; }
  bool is_outermost() const { return outermost_; }
  const std::vector<Node*>& nodes() const { return nodes_; }
  /// Those that are read, by first use.
  const std::vector<const Value*>& constants() const { return constants_; }
  /// Empty for null, and for an optional result that has no name and no reader.
  std::string_view name(const Value* value) const { return value ? names_[value->id()] : ""; }
  /// The node's results, without the trailing ones that it need not compute.
  std::span<Value* const> results(const Node& node) const { return saved_results(ops_, node); }

  static std::span<Value* const> saved_results(const OpSet& ops, const Node& node);

 private:
  void list_constants();
  void name_values();
  bool may_stay_unnamed(const Value& value) const;

  const OpSet& ops_;
  const Graph& graph_;
  bool outermost_ = true;
  std::vector<Node*> nodes_;
  std::vector<const Value*> constants_;
  std::vector<std::string_view> names_;
  UniqueNames unique_;
};

}  // namespace rw::io
