#include "runtime/execute/arena.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace rw::runtime {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20;
/// Only address space: pages cost memory once they are touched.
constexpr size_t kLeastSegmentBytes = size_t{128} << 20;

/// Lets AddressSanitizer see inside the arena.
void set_accessible([[maybe_unused]] std::byte* start, [[maybe_unused]] size_t size,
                    [[maybe_unused]] bool accessible) {
#ifdef __SANITIZE_ADDRESS__
  (accessible ? __asan_unpoison_memory_region : __asan_poison_memory_region)(start, size);
#endif
}

}  // namespace

Arena::~Arena() { lift_guards(); }

void Arena::lift_guards() const {
  for (const Segment& segment : segments_) set_accessible(segment.start, segment.used, true);
}

std::shared_ptr<void> Arena::map_memory(size_t size) {
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  // A tiny model should not pay for clearing a huge page.
  madvise(static_cast<std::byte*>(memory) + kHugePageBytes / 4, size - kHugePageBytes / 4,
          MADV_HUGEPAGE);
  return {memory, [size](void* start) { munmap(start, size); }};
}

void Arena::add_segment(size_t at_least) {
  const size_t wanted = std::max({at_least, kLeastSegmentBytes, used_bytes()});
  const size_t size = (wanted + kHugePageBytes - 1) / kHugePageBytes * kHugePageBytes;
  std::shared_ptr<void> owner = source_(size);
  auto* start = static_cast<std::byte*>(owner.get());
  gaps_.push_back({segments_.size(), start, size});
  segments_.push_back({start, size, 0, std::move(owner)});
}

Arena::BlockId Arena::allocate(size_t bytes) {
  const size_t size = (bytes / alignment_ + 1) * alignment_;
  auto gap = std::ranges::find_if(gaps_, [&](const Range& range) { return range.size >= size; });
  if (gap == gaps_.end()) {
    add_segment(size);
    gap = gaps_.end() - 1;
  }
  const Block block{{gap->segment, gap->start, size}, 1};
  gap->start += size;
  gap->size -= size;
  Segment& segment = segments_[gap->segment];
  segment.used = std::max<size_t>(segment.used, gap->start - segment.start);
  if (gap->size == 0) gaps_.erase(gap);
  set_accessible(block.range.start, size, false);
  set_accessible(block.range.start, bytes, true);

  if (spare_ids_.empty()) {
    blocks_.push_back(block);
    return static_cast<BlockId>(blocks_.size() - 1);
  }
  const BlockId id = spare_ids_.back();
  spare_ids_.pop_back();
  blocks_[id] = block;
  return id;
}

void Arena::free_block(BlockId block) {
  Range range = blocks_[block].range;
  spare_ids_.push_back(block);
  set_accessible(range.start, range.size, false);
  const auto touches = [](const Range& a, const Range& b) {
    return a.segment == b.segment && a.start + a.size == b.start;
  };
  auto next = std::ranges::partition_point(gaps_, [&](const Range& gap) {
    return gap.segment != range.segment ? gap.segment < range.segment : gap.start < range.start;
  });
  if (next != gaps_.end() && touches(range, *next)) {
    range.size += next->size;
    next = gaps_.erase(next);
  }
  if (next != gaps_.begin() && touches(next[-1], range)) {
    next[-1].size += range.size;
  } else {
    gaps_.insert(next, range);
  }
  if (blocks_[block].is_watched) on_free(block);
}

void Arena::clear() {
  blocks_.clear();
  spare_ids_.clear();
  gaps_.clear();
  for (const Segment& segment : segments_)
    gaps_.push_back({gaps_.size(), segment.start, segment.size});
}

size_t Arena::used_bytes() const {
  size_t bytes = 0;
  for (const Segment& segment : segments_) bytes += segment.used;
  return bytes;
}

}  // namespace rw::runtime
