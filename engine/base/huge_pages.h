#pragma once

// A hint that saves page faults in large allocations.

#include <cstddef>

namespace rw {

/// Asks the system to back the untouched memory here with huge pages, where whole ones fit. That
/// spares a large table most of its page faults and TLB misses.
void prefer_huge_pages(void* memory, size_t bytes);

}  // namespace rw
