#pragma once

// A hint that saves page faults in large allocations.

#include <cstddef>

namespace rw {

/// Asks the system to back the untouched memory here with huge pages, where whole ones fit. That
/// spares a large table most of its page faults and TLB misses.
void prefer_huge_pages(void* memory, size_t bytes);

/// The same for the next 60 MB of the heap, whose page faults are a seventh of a rewrite's time.
/// It changes the settings of the process's allocator, so only a program may call it.
void prefer_huge_heap();

}  // namespace rw
