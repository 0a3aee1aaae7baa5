#pragma once

// What differs between a real device and the emulation. Each test program defines it.

#include <string>

namespace rw {

/// Empty for the one beside the program.
std::string plugin_under_test();
/// Chooses the order of blocks and threads, where that is possible.
void reverse_threads(bool is_reversed);

}  // namespace rw
