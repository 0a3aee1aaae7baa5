#pragma once

// The threads that kernels share.

#include <cstdint>
#include <memory>

namespace rw::cpu {

/// How many CPUs this process may use: its affinity mask, capped by its cgroup's quota.
int available_cpus();

/// Threads that spin briefly after a job and then sleep. A job allocates nothing.
///
/// Any number of threads may call it. While it serves one, the others (and jobs started from inside
/// a task) run on their caller alone, so no caller ever waits for another's work.
class ThreadPool {
 public:
  /// `threads` counts the caller; 0 means available_cpus().
  explicit ThreadPool(int threads = 0);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size() const { return size_; }

  /// Calls `body(task, worker)` for each task in [0, tasks). No two threads of one job have the
  /// same `worker` in [0, size()). Each starts on its own run of consecutive tasks, then helps the
  /// others. The first exception that a task throws is thrown here, and no further task starts.
  template <class Body>
  void run(int64_t tasks, const Body& body) {
    dispatch(tasks, &body, [](const void* target, int64_t task, int worker) {
      (*static_cast<const Body*>(target))(task, worker);
    });
  }

  /// Calls `body(begin, end)` on ranges that tile [0, count). `grain` items are worth a thread.
  template <class Body>
  void run_ranges(int64_t count, int64_t grain, const Body& body) {
    const int64_t parts = range_count(count, grain);
    run(parts, [&](int64_t part, int) { body(count * part / parts, count * (part + 1) / parts); });
  }

 private:
  using Invoke = void (*)(const void* body, int64_t task, int worker);
  class Crew;

  void dispatch(int64_t tasks, const void* body, Invoke invoke);
  int64_t range_count(int64_t count, int64_t grain) const;

  int size_;
  std::unique_ptr<Crew> crew_;
};

}  // namespace rw::cpu
