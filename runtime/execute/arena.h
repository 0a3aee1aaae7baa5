#pragma once

// Places a run's tensors in memory.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

namespace rw::runtime {

/// A session's memory. Each block goes to the lowest address where it fits, so the same requests
/// give the same addresses, and from the second run on nothing is asked of the system.
class Arena {
 public:
  using BlockId = int32_t;
  static constexpr BlockId kNoBlock = -1;

  using Source = std::function<std::shared_ptr<void>(size_t bytes)>;

  Arena() = default;
  /// In a device's memory, where blocks are 256-byte aligned.
  explicit Arena(Source source) : source_(std::move(source)), alignment_(256) {}
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  /// 64-byte aligned, with one holder.
  BlockId allocate(size_t bytes);
  std::byte* data(BlockId block) const { return blocks_[block].range.start; }
  bool has_one_holder(BlockId block) const {
    return block != kNoBlock && blocks_[block].holders == 1;
  }
  /// These two ignore `kNoBlock`.
  void retain(BlockId block) {
    if (block != kNoBlock) ++blocks_[block].holders;
  }
  void release(BlockId block) {
    if (block != kNoBlock && --blocks_[block].holders == 0) free_block(block);
  }
  /// Has `on_free` told when this block loses its last holder.
  void watch(BlockId block) { blocks_[block].is_watched = true; }
  /// Frees every block, and keeps the memory.
  void clear();
  /// Lets AddressSanitizer allow freed blocks to be used, as a replayed run uses them.
  void lift_guards() const;
  /// How much of the memory was ever handed out.
  size_t used_bytes() const;

  std::function<void(BlockId)> on_free;

 private:
  struct Range {
    size_t segment;
    std::byte* start;
    size_t size;
  };
  struct Block {
    Range range;
    int holders;
    bool is_watched = false;
  };
  struct Segment {
    std::byte* start;
    size_t size, used;
    std::shared_ptr<void> owner;
  };

  static std::shared_ptr<void> map_memory(size_t size);
  void add_segment(size_t at_least);
  void free_block(BlockId block);

  Source source_ = map_memory;
  size_t alignment_ = 64;
  std::vector<Segment> segments_;
  /// By segment and address; no two touch.
  std::vector<Range> gaps_;
  std::vector<Block> blocks_;
  std::vector<BlockId> spare_ids_;
};

}  // namespace rw::runtime
