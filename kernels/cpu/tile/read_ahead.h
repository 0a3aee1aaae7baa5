#pragma once

// Prefetching for tile programs.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace rw::cpu {

/// Fetches the next tile of each large operand, a share before each instruction. Without it memory
/// idles while a tile is computed, and the two times add up.
class ReadAhead {
 public:
  void start_tile(int64_t shares) {
    shares_ = shares;
    count_ = 0;
  }

  /// The current tile takes these bytes, and the next one follows it.
  void add_stream(const std::byte* tile, int64_t bytes) {
    if (count_ == streams_.size()) return;
    const int64_t share = (bytes / kLine + shares_ - 1) / shares_ * kLine;
    const uintptr_t next = reinterpret_cast<uintptr_t>(tile) + std::max(bytes, kLeastDistance);
    streams_[count_++] = {next, next + bytes, static_cast<uintptr_t>(share)};
  }

  void fetch_share() {
    for (size_t i = 0; i < count_; ++i) {
      Stream& stream = streams_[i];
      const uintptr_t end = std::min(stream.next + stream.share, stream.end);
      for (; stream.next < end; stream.next += kLine) {
        __builtin_prefetch(reinterpret_cast<const void*>(stream.next), 0, 2);
      }
    }
  }

 private:
  static constexpr int64_t kLine = 64, kLeastDistance = 4096;
  struct Stream {
    uintptr_t next, end, share;
  };

  std::array<Stream, 8> streams_{};
  size_t count_ = 0;
  int64_t shares_ = 1;
};

}  // namespace rw::cpu
