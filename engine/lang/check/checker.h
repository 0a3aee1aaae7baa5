#pragma once

// Checks definitions, and gives their names slots.

#include <map>
#include <set>

#include "engine/lang/ast.h"
#include "engine/ops/op_set.h"

namespace rw::lang {

/// What the definitions of one file can see.
struct FileScope {
  /// Patterns and functions.
  std::map<std::string, const Definition*> helpers;
  OpSet ops;
  /// The file's own patterns that are still to be checked; a caller needs its callee checked first.
  std::map<const Definition*, Definition*> unchecked;
};

/// Resolves the names and calls of a definition and of its tests, and reports what is wrong.
void check(Definition& definition, FileScope& scope, Diagnostics& diagnostics);

}  // namespace rw::lang
