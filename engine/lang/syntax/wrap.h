#pragma once

// Chooses where the lines of a rule file break, when they are too long.

#include <set>
#include <string>

#include "engine/lang/source.h"

namespace rw::lang {

constexpr int kMostColumns = 100;

/// The text with more line breaks. `openings` are the offsets at which items and clauses start.
/// Comments, and lines with no place to break, stay as long as they are.
std::string wrap_long_lines(const Source& source, const std::set<uint32_t>& openings);

}  // namespace rw::lang
