#include "engine/base/huge_pages.h"

#include <malloc.h>
#include <sys/mman.h>

#include <memory>
#include <new>

namespace rw {

void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePageBytes = size_t{2} << 20;
  if (std::align(kHugePageBytes, kHugePageBytes, memory, bytes))
    madvise(memory, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
#endif
}

void prefer_huge_heap() {
  // With the highest thresholds that glibc would come to by itself, these blocks are cut from the
  // heap, and go back to it.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  constexpr size_t kBlockBytes = 30 << 20;
  std::unique_ptr<std::byte[]> blocks[2];
  for (auto& block : blocks) {
    block.reset(new (std::nothrow) std::byte[kBlockBytes]);
    if (block) prefer_huge_pages(block.get(), kBlockBytes);
  }
}

}  // namespace rw
