#pragma once

// The page that `rwengine doc` writes.

#include <string>

#include "engine/lang/load/program.h"

namespace rw::explain {

/// A Markdown page of the program's ops, extension attributes and rules, from their doc comments.
std::string catalogue_of(const lang::Program& program);

/// Of an op, attribute, pattern or function: its name and parameters, on one line.
std::string signature_text(const lang::Definition& op);

}  // namespace rw::explain
