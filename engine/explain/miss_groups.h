#pragma once

// Counts failed matches by their cause.

#include <string>
#include <vector>

#include "engine/rewrite/match/miss.h"

namespace rw::explain {

/// Misses of one rule, grouped by where in the rule they went wrong.
class MissGroups {
 public:
  struct Group {
    /// The first of those that came nearest. Its node may be gone.
    rewrite::Miss miss;
    int64_t count = 0;
    /// The first few roots.
    std::vector<std::string> roots;
    /// What those found, where it differs from what the first did.
    std::vector<std::string> variants;
  };

  void add(const Node& root, const rewrite::Miss& miss);
  int64_t count() const { return count_; }
  /// Nearest first.
  std::vector<Group> sorted() const;

 private:
  std::vector<Group> groups_;
  int64_t count_ = 0;
};

/// "a guard", "an attribute".
std::string_view describe(rewrite::Miss::Cause cause);

}  // namespace rw::explain
