#pragma once

// Keeps one copy of each small constant.

#include <unordered_map>

#include "engine/graph/graph.h"

namespace rw {

/// The small constants of one graph, by their contents.
class ConstantPool {
 public:
  static constexpr size_t kMostBytes = 4 << 10;

  /// The pooled constant with these contents, else null.
  Value* find(const Tensor& tensor) const;
  void add(Value& constant);

 private:
  std::unordered_multimap<size_t, Value*> by_hash_;
};

}  // namespace rw
