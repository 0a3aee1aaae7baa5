#pragma once

// Writes an instance as `.rw` text.

#include <string>

#include "verify/rules/instances/instance.h"

namespace rw::verify {

/// The instance as a `test` that expects no rewrite, with its inputs' values.
std::string to_test_block(const Instance& instance, const OpSet& ops);

}  // namespace rw::verify
