#pragma once

// Keeps one copy of each large folded constant.

#include <unordered_map>

#include "engine/graph/graph.h"

namespace rw {

/// The large constants that were folded in one graph, and what each was folded from. Layers that
/// share weights then share what is derived from them.
class DerivedConstants {
 public:
  /// The results of an earlier fold of the same op on the same constants; else nothing.
  std::vector<Value*> find(const Graph& graph, const Node& node) const;
  /// Adds the node's folded results to the graph.
  std::vector<Value*> add(Graph& graph, const Node& node, std::vector<Tensor> results);

 private:
  /// A value's id is given again after a draft is dropped, so its tensor tells which is meant.
  struct Result {
    uint32_t id;
    Tensor tensor;
  };
  struct Fold {
    OpName op;
    Attributes attributes;
    std::vector<Tensor> inputs;
    std::vector<Result> results;
  };

  /// By the id of the largest input.
  std::unordered_multimap<uint32_t, Fold> folds_;
};

}  // namespace rw
