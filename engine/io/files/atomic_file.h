#pragma once

// Writes files so that a failure leaves the old ones.

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace rw::io {

/// A file that takes its name only once it is whole. Until then it has no name at all where the
/// file system allows that, so not even a kill leaves a part of it behind. One that replaces
/// another is on the disk first, so that a power cut cannot cost both.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path destination);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  const std::filesystem::path& destination() const { return destination_; }
  /// Another name in the same folder.
  void rename_to(const std::string& file_name) { destination_.replace_filename(file_name); }
  uint64_t size() const { return written_ + buffer_.size(); }

  void write(std::string_view bytes);
  /// Has `commit` wait for the disk even if nothing is replaced.
  void require_sync() { must_sync_ = true; }
  /// Puts the bytes on the disk, which is where a full one shows at the latest.
  void sync();
  /// Does the slow part of `commit` ahead of it.
  void prepare() { must_sync_ ? sync() : flush(); }
  /// Replaces whatever has the name.
  void commit();

 private:
  void flush();
  void write_through(std::string_view bytes);
  std::filesystem::path temporary_name() const;
  void check(bool succeeded) const;

  std::filesystem::path destination_;
  std::filesystem::path temporary_;  ///< Empty while the file has no name.
  std::string buffer_;
  uint64_t written_ = 0, flushing_ = 0;
  int descriptor_ = -1;
  bool must_sync_ = false;
};

/// Installs signal handlers, so only a program's `main` may call it. They serve the file systems
/// that have no nameless files.
void remove_unfinished_files_on_interrupt();

/// Commits `first` and then `second`, with interrupts held back in between.
void commit_together(AtomicFile& first, AtomicFile& second);

/// Writes a whole file through an AtomicFile.
void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace rw::io
