#pragma once

// Reads files through the page cache.

#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "engine/base/scoped.h"
#include "engine/graph/tensor.h"

namespace rw {

/// Gives the pages of `bytes` back to the system if they lie in a mapped file, from which they can
/// be read again. Does nothing to other memory.
void drop_mapped_pages(std::span<const std::byte> bytes);

namespace io {

/// A file's bytes, read-only. Copies share the mapping.
class MappedFile {
 public:
  /// Throws unless `path` is a regular file that can be read.
  explicit MappedFile(const std::filesystem::path& path);
  /// Stands for a file with these contents.
  static MappedFile in_memory(std::string bytes);

  std::string_view bytes() const { return bytes_; }
  /// The tensor stored at `offset`. It is a view where that is aligned, and else a deferred copy.
  /// Throws if it reaches past the end.
  Tensor tensor_at(uint64_t offset, DType dtype, Sizes sizes) const;

 private:
  MappedFile() = default;

  std::string_view bytes_;
  std::shared_ptr<const void> owner_;
};

/// For a process that lives on while its files are saved over. While this exists, the thread
/// copies small files in place of mapping them, and notes the others.
class MappingLog {
 public:
  static constexpr size_t kLargestCopied = size_t{64} << 20;
  std::vector<std::filesystem::path> mapped;

 private:
  friend class MappedFile;
  static thread_local MappingLog* current_;
  Scoped<MappingLog*> scope_{current_, this};
};

inline std::string_view bytes_of(const Tensor& tensor) {
  return {tensor.data<char>(), tensor.byte_size()};
}

/// A copy of `bytes`, which need no alignment. Throws unless they are as many as the tensor takes.
Tensor tensor_from_bytes(DType dtype, Sizes sizes, std::string_view bytes);

Tensor string_tensor(Sizes sizes, std::span<const std::string_view> elements);
/// They point into the tensor.
std::vector<std::string_view> strings_of(const Tensor& tensor);

}  // namespace io
}  // namespace rw
