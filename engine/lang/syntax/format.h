#pragma once

// Lays rule files out.

#include <string>

#include "engine/lang/source.h"

namespace rw::lang {

/// The text in the usual layout: indentation, spaces between tokens, and clauses aligned within a
/// block. Comments and line breaks stay, and a continued line keeps its place relative to its
/// clause. Throws on a syntax error.
std::string format_source(const Source& source);

}  // namespace rw::lang
