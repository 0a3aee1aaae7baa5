#include "engine/io/files/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/io/files/paths.h"

namespace rw::io {
namespace {

constexpr size_t kWriteBufferBytes = size_t{1} << 18;
constexpr size_t kFlushBytes = size_t{1} << 23;
constexpr std::array kInterrupts{SIGINT, SIGTERM, SIGHUP};

/// Delays this thread's interrupts while it lives.
class HeldInterrupts {
 public:
  HeldInterrupts() {
    sigset_t held;
    sigemptyset(&held);
    for (const int signal : kInterrupts) sigaddset(&held, signal);
    pthread_sigmask(SIG_BLOCK, &held, &before_);
  }
  ~HeldInterrupts() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

/// The names of unfinished files, on file systems that have no nameless ones.
std::array<std::atomic<const char*>, 16> unfinished_files;

void remove_unfinished_files(int signal) {
  for (const auto& slot : unfinished_files) {
    if (const char* name = slot) unlink(name);
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void swap_unfinished(const char* from, const char* to) {
  for (auto& slot : unfinished_files) {
    const char* expected = from;
    if (slot.compare_exchange_strong(expected, to)) return;
  }
}

std::string descriptor_link(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

/// Negative where the system cannot make such a file, or could not name it later.
int open_nameless([[maybe_unused]] const std::filesystem::path& folder) {
#ifdef O_TMPFILE
  const int descriptor = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor < 0 || access(descriptor_link(descriptor).c_str(), F_OK) == 0) return descriptor;
  close(descriptor);
#endif
  return -1;
}

void sync_folder(const std::filesystem::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

}  // namespace

void remove_unfinished_files_on_interrupt() {
  for (const int signal : kInterrupts) {
    // One that is ignored, as under nohup, stays so.
    if (std::signal(signal, remove_unfinished_files) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

AtomicFile::AtomicFile(std::filesystem::path destination) : destination_(std::move(destination)) {
  check_writable(destination_);
  descriptor_ = open_nameless(folder_of(destination_));
  if (descriptor_ < 0) {
    const HeldInterrupts held;
    temporary_ = temporary_name();
    descriptor_ = open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    check(descriptor_ >= 0);
    swap_unfinished(nullptr, temporary_.c_str());
  }
  struct stat earlier {};
  const bool replaces = lstat(destination_.c_str(), &earlier) == 0;
  if (replaces && S_ISREG(earlier.st_mode)) fchmod(descriptor_, earlier.st_mode & 0777);
  // Network file systems, which have no nameless files, report a full disk only when syncing.
  must_sync_ = replaces || !temporary_.empty();
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (temporary_.empty()) return;
  unlink(temporary_.c_str());
  swap_unfinished(temporary_.c_str(), nullptr);
}

std::filesystem::path AtomicFile::temporary_name() const {
  static std::atomic<int> count = 0;
  for (;;) {
    auto name = folder_of(destination_) / fmt::format(".rwengine-{}-{}.part", getpid(), count++);
    if (access(name.c_str(), F_OK) != 0) return name;
  }
}

void AtomicFile::check(bool succeeded) const {
  if (succeeded) return;
  const char* why = std::strerror(errno);
  fail("cannot write {}: {}", printable(destination_.string()), why);
}

void AtomicFile::write(std::string_view bytes) {
  if (buffer_.size() + bytes.size() > kWriteBufferBytes) flush();
  if (bytes.size() > kWriteBufferBytes) {
    write_through(bytes);
  } else {
    buffer_ += bytes;
  }
}

void AtomicFile::write_through(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), std::min(bytes.size(), kFlushBytes));
    if (count < 0 && errno == EINTR) continue;
    check(count > 0);
    bytes.remove_prefix(count);
    written_ += count;
#ifdef SYNC_FILE_RANGE_WRITE
    // The disk works while we do, and the final sync finds little left.
    if (must_sync_ && written_ - flushing_ >= kFlushBytes) {
      const uint64_t whole_blocks = (written_ - flushing_) / kFlushBytes * kFlushBytes;
      sync_file_range(descriptor_, flushing_, whole_blocks, SYNC_FILE_RANGE_WRITE);
      flushing_ += whole_blocks;
    }
#endif
  }
}

void AtomicFile::flush() {
  write_through(buffer_);
  buffer_.clear();
}

void AtomicFile::sync() {
  flush();
  must_sync_ = true;
  check(fsync(descriptor_) == 0 || errno == EINVAL);
}

void AtomicFile::commit() {
  prepare();
  const HeldInterrupts held;
  const auto link_as = [&](const std::filesystem::path& name) {
    return linkat(AT_FDCWD, descriptor_link(descriptor_).c_str(), AT_FDCWD, name.c_str(),
                  AT_SYMLINK_FOLLOW) == 0;
  };
  // A link cannot replace a file, but a rename can.
  if (temporary_.empty() && !link_as(destination_)) {
    if (!must_sync_) sync();
    temporary_ = temporary_name();
    check(link_as(temporary_));
  }
  if (!temporary_.empty()) {
    check(rename(temporary_.c_str(), destination_.c_str()) == 0);
    swap_unfinished(temporary_.c_str(), nullptr);
    temporary_.clear();
  }
  if (must_sync_) sync_folder(folder_of(destination_));
}

void commit_together(AtomicFile& first, AtomicFile& second) {
  first.sync();
  second.sync();
  const HeldInterrupts held;
  const bool is_new = access(first.destination().c_str(), F_OK) != 0;
  first.commit();
  try {
    second.commit();
  } catch (const Error&) {
    if (is_new) unlink(first.destination().c_str());
    throw;
  }
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace rw::io
