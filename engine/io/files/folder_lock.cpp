#include "engine/io/files/folder_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <thread>

namespace rw::io {

FolderLock::FolderLock(const std::filesystem::path& folder)
    : descriptor_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  constexpr std::chrono::milliseconds kPause(2);
  constexpr int kMostTries = 5000;
  for (int tries = 0; descriptor_ >= 0 && tries < kMostTries; ++tries) {
    is_held_ = flock(descriptor_, LOCK_EX | LOCK_NB) == 0;
    if (is_held_ || errno != EWOULDBLOCK) return;
    std::this_thread::sleep_for(kPause);
  }
}

FolderLock::~FolderLock() {
  // A child that another thread forked shares the lock, so closing alone would not end it.
  if (is_held_) flock(descriptor_, LOCK_UN);
  if (descriptor_ >= 0) close(descriptor_);
}

}  // namespace rw::io
