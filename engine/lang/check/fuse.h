#pragma once

// Reads the pattern of a `fuse` as an op's body.

#include "engine/lang/ast.h"

namespace rw::lang {

/// Turns a checked `fuse` into its rule, and adds its op to the module. The op's body is the
/// pattern read as an expression: the first of alternatives, and without types.
Definition& split_fuse(Definition& fuse, Module& module, Diagnostics& diagnostics);

}  // namespace rw::lang
