#pragma once

// What is taken for granted about the sizes of a model's inputs.

#include <map>
#include <string>
#include <vector>

#include "engine/graph/dim.h"

namespace rw {

/// All that a size is known to be, with no assumption.
constexpr Bounds kAnySize{0, INT64_MAX};

/// Symbols that stand for one size, within bounds.
struct DimGroup {
  std::vector<std::string> symbols;
  Bounds bounds = kAnySize;
  bool operator==(const DimGroup&) const = default;
};

/// Disjoint groups of symbols.
class DimAssumptions {
 public:
  /// Joins the group with those that share a symbol with it. True if that says anything new.
  /// Bounds that contradict the earlier ones are left out.
  bool add(const DimGroup& group);
  bool add(const DimAssumptions& more);

  bool empty() const { return places_.empty(); }
  /// Null if nothing is assumed of the symbol. The first of a group's symbols is the least.
  const DimGroup* find(const std::string& symbol) const;
  /// Sorted, and their symbols too.
  std::vector<DimGroup> groups() const;
  /// The dim with each group's symbols replaced by its first, with its bounds.
  Dim apply(Dim dim) const;

 private:
  /// A group that has joined another is left empty.
  std::vector<DimGroup> groups_;
  std::map<std::string, size_t> places_;
};

}  // namespace rw
