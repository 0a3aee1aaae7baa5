#include "kernels/cpu/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace rw::cpu {
namespace {

/// Long enough to bridge the serial steps between two kernels; waking a sleeper takes about 50 us.
constexpr std::chrono::microseconds kSpinTime{1000};

/// Spins until `ready()` or for kSpinTime. Only an idle thread should yield: on a busy machine,
/// the caller would give away a whole time slice for each job.
template <class Ready>
bool spin_until(bool yields, const Ready& ready) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int spin = 0; spin < 1024; ++spin) {
      if (ready()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#endif
    }
    if (yields) std::this_thread::yield();

  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

class ThreadPool::Crew {
 public:
  explicit Crew(int size) : shares_(size) {
    try {
      for (int worker = 1; worker < size; ++worker) {
        threads_.emplace_back([this, worker] { serve(worker); });
      }
    } catch (const std::system_error&) {
      // The system allows no more threads. The others take the missing ones' shares.
    }
  }

  ~Crew() {
    stopping_ = true;
    announce();
    for (std::thread& thread : threads_) thread.join();
  }

  /// False if another job has the threads.
  bool try_run(int64_t tasks, const void* body, Invoke invoke) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    body_ = body;
    invoke_ = invoke;
    const auto size = static_cast<int64_t>(shares_.size());
    for (int64_t worker = 0; worker < size; ++worker) {
      shares_[worker].next.store((tasks * worker + size - 1) / size, std::memory_order_relaxed);
      shares_[worker].end = (tasks * (worker + 1) + size - 1) / size;
    }
    gate_.store(kOpen, std::memory_order_release);
    announce();
    work(0);
    close();
    const std::exception_ptr error = std::exchange(error_, nullptr);
    failed_.store(false, std::memory_order_relaxed);
    busy_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  struct alignas(64) Share {
    std::atomic<int64_t> next{0};
    int64_t end = 0;
  };
  static constexpr uint32_t kOpen = 1U << 31;

  void announce() {
    ++epoch_;
    if (sleepers_ > 0) epoch_.notify_all();
  }

  /// Waits only for the threads that joined, so that one without a CPU delays nobody.
  void close() {
    if (gate_.fetch_and(~kOpen, std::memory_order_acq_rel) == kOpen) return;
    while (!spin_until(false, [&] { return gate_.load(std::memory_order_acquire) == 0; })) {
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  }

  bool join() {
    uint32_t gate = gate_.load(std::memory_order_relaxed);
    while (gate & kOpen) {
      if (gate_.compare_exchange_weak(gate, gate + 1, std::memory_order_acquire)) return true;
    }
    return false;
  }

  void serve(int worker) {
    for (uint32_t seen = 0;;) {
      if (!spin_until(true, [&] { return epoch_.load(std::memory_order_relaxed) != seen; })) {
        ++sleepers_;
        epoch_.wait(seen);
        --sleepers_;
      }
      seen = epoch_;
      if (stopping_) return;
      if (!join()) continue;
      work(worker);
      gate_.fetch_sub(1, std::memory_order_release);
    }
  }

  void work(int worker) {
    try {
      for (size_t step = 0; step < shares_.size(); ++step) {
        Share& share = shares_[(worker + step) % shares_.size()];
        while (share.next.load(std::memory_order_relaxed) < share.end &&
               !failed_.load(std::memory_order_relaxed)) {
          const int64_t task = share.next.fetch_add(1, std::memory_order_relaxed);
          if (task < share.end) invoke_(body_, task, worker);
        }
      }
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  alignas(64) std::atomic<uint32_t> epoch_{0};
  /// kOpen while threads may join the job, plus how many are in it.
  std::atomic<uint32_t> gate_{0};
  const void* body_ = nullptr;
  Invoke invoke_ = nullptr;
  std::atomic<bool> stopping_{false};
  alignas(64) std::atomic<bool> busy_{false};
  std::atomic<bool> failed_{false};
  std::atomic<int> sleepers_{0};
  std::exception_ptr error_;
  alignas(64) std::vector<Share> shares_;
  std::vector<std::thread> threads_;
};

ThreadPool::ThreadPool(int threads) : size_(threads > 0 ? threads : available_cpus()) {
  if (size_ > 1) crew_ = std::make_unique<Crew>(size_);
}

ThreadPool::~ThreadPool() = default;

void ThreadPool::dispatch(int64_t tasks, const void* body, Invoke invoke) {
  if (tasks > 1 && crew_ && crew_->try_run(tasks, body, invoke)) return;
  for (int64_t task = 0; task < tasks; ++task) invoke(body, task, 0);
}

int64_t ThreadPool::range_count(int64_t count, int64_t grain) const {
  if (count <= 0) return 0;
  const int64_t worthwhile = count / std::max<int64_t>(grain, 1);
  if (size_ == 1 || worthwhile < 2) return 1;
  if (worthwhile < size_) return worthwhile;
  return std::min<int64_t>(worthwhile / size_, 4) * size_;
}

}  // namespace rw::cpu
