#pragma once

// A parsed file as bytes, which turn back into its syntax tree far faster than its text does. The
// build makes them for the shipped rules. They are valid for that build alone, and not checked.

#include "engine/lang/ast.h"

namespace rw::lang {

/// The module must be as `parse` gave it.
std::string snapshot_of(Module& module);
/// `source` must have the text that was parsed.
std::shared_ptr<Module> restore(Source source, std::string_view snapshot);

}  // namespace rw::lang
