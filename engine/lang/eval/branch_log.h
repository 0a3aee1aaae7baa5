#pragma once

// Records which way each `if` of a rule goes, so that a proof can cover them all.

#include <set>

#include "engine/base/scoped.h"
#include "engine/lang/ast.h"

namespace rw::lang {

/// While one exists, it sees the conditions of its thread.
class BranchLog {
 public:
  using Branch = std::pair<const Expr*, bool>;

  /// Gives `holds` back.
  static bool note(const Expr& choice, bool holds) {
    if (current_) current_->taken.emplace(&choice, holds);
    return holds;
  }

  std::set<Branch> taken;

 private:
  static inline thread_local BranchLog* current_ = nullptr;
  Scoped<BranchLog*> scope_{current_, this};
};

}  // namespace rw::lang
