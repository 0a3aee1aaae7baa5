#pragma once

// The page that `rwengine doc` writes.

#include <string>

#include "engine/lang/load/program.h"

namespace rw::explain {

/// A Markdown page of the program's ops, extension attributes and rules, from their doc comments.
std::string catalogue_of(const lang::Program& program);

}  // namespace rw::explain
