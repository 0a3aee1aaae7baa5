#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

#include "engine/lang/ast.h"

// Questions about checked definitions.
namespace rw::lang {

/// Calls `visit` on `expr` and on all below it, but not on the definitions that it calls.
void for_each_expr(const Expr& expr, absl::FunctionRef<void(const Expr&)> visit);
/// The same for each clause and default value; tests are left out.
void for_each_expr(const Definition& definition, absl::FunctionRef<void(const Expr&)> visit);

/// The definition, then the patterns and functions that it calls, however indirectly.
std::vector<const Definition*> with_callees(const Definition& definition);

/// The last `match` line of a rule or pattern.
const Clause& root_clause(const Definition& definition);

/// The ops that the topmost node of a pattern can be.
struct TopOps {
  std::vector<OpName> ops;
  /// The pattern can also match a value without any node.
  bool may_be_bare = false;
};
TopOps top_ops(const Pattern& pattern);

/// How many nodes deep a pattern reaches, counting a recursive pattern as `limit`.
int pattern_depth(const Pattern& pattern, int limit);

}  // namespace rw::lang
