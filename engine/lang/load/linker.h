#pragma once

// Joins a file's definitions to those that it can see.

#include "engine/lang/check/checker.h"

namespace rw::lang {

/// Who wrote a file decides what it may define.
enum class Authority : uint8_t {
  User,     ///< May repeat a definition that is in scope, or name it after `replaces`.
  Saved,    ///< A graph's own copy, which takes the place of one in scope.
  Shipped,  ///< May also give a standard op its body.
};

/// Checks a parsed file against `scope`, and adds its patterns, functions and ops to that.
void link_module(const std::shared_ptr<Module>& module, FileScope& scope, Authority authority,
                 Diagnostics& diagnostics);

}  // namespace rw::lang
