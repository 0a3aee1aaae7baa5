// Lets the writers in one folder take turns, across processes and threads.

#pragma once

#include <filesystem>

namespace rw::io {

/// An advisory lock on the folder itself, so it leaves no file behind and ends with its process.
class FolderLock {
 public:
  /// Waits only so long, since the holder may be a script that in turn waits for this process.
  explicit FolderLock(const std::filesystem::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

  /// False if the wait ran out, or the file system has no locks.
  bool is_held() const { return is_held_; }

 private:
  int descriptor_;
  bool is_held_ = false;
};

}  // namespace rw::io
