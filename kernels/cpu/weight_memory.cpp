#include "kernels/cpu/weight_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <mutex>
#include <new>

#include "kernels/cpu/sizes.h"

namespace rw::cpu {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kRegionBytes = 64 * kHugePage;

/// Address space that is handed out front to back. Only what is touched takes memory.
class Region {
 public:
  Region(size_t bytes, size_t plain_bytes) : size_(bytes + kHugePage) {
    void* mapping =
        mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) throw std::bad_alloc();
    start_ = static_cast<std::byte*>(mapping);
    used_ = -reinterpret_cast<uintptr_t>(start_) % kHugePage;
    madvise(start_ + used_ + plain_bytes, size_ - used_ - plain_bytes, MADV_HUGEPAGE);
  }
  ~Region() { munmap(start_, size_); }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;

  bool has_room(size_t bytes) const { return bytes <= size_ - used_; }
  std::byte* take(size_t bytes) { return start_ + (used_ += bytes) - bytes; }

 private:
  std::byte* start_;
  size_t size_, used_;
};

}  // namespace

std::shared_ptr<std::byte> allocate_weights(size_t bytes) {
  static std::mutex mutex;
  static std::weak_ptr<Region> current;
  bytes = round_up(static_cast<int64_t>(bytes), 64);
  const std::lock_guard lock(mutex);
  std::shared_ptr<Region> region = current.lock();
  if (!region || !region->has_room(bytes)) {
    // A tiny model should not pay for clearing a huge page.
    const size_t plain_bytes = region ? 0 : kHugePage;
    region = std::make_shared<Region>(std::max(kRegionBytes, bytes), plain_bytes);
    current = region;
  }
  return {region, region->take(bytes)};
}

}  // namespace rw::cpu
