#include "kernels/cpu/thread_pool.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <thread>
#include <vector>

namespace rw::cpu {

TEST_CASE("the pool runs each task once, for callers in parallel and from inside a task") {
  ThreadPool pool(3);
  std::atomic<int> wrong = 0;
  const auto call = [&] {
    for (int tasks = 0; tasks < 100; ++tasks) {
      std::vector<int> calls(tasks);
      pool.run(tasks, [&](int64_t task, int worker) {
        if (worker >= pool.size()) ++wrong;
        pool.run(2, [&](int64_t, int) { ++calls[task]; });
      });
      if (std::count(calls.begin(), calls.end(), 2) != tasks) ++wrong;
    }
  };
  std::thread other(call);
  call();
  other.join();
  CHECK(wrong == 0);
}

TEST_CASE("ranges tile their count") {
  ThreadPool pool(2);
  for (const int count : {0, 1, 7, 1001}) {
    std::vector<int> calls(count);
    pool.run_ranges(count, 3, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) ++calls[i];
    });
    CHECK(std::count(calls.begin(), calls.end(), 1) == count);
  }
}

TEST_CASE("a task's exception reaches the caller, and the pool works on") {
  ThreadPool pool(2);
  const auto failing = [](int64_t task, int) {
    if (task == 40) throw std::runtime_error("task 40");
  };
  CHECK_THROWS_WITH(pool.run(64, failing), "task 40");
  std::atomic<int> calls = 0;
  pool.run(64, [&](int64_t, int) { ++calls; });
  CHECK(calls == 64);
}

TEST_CASE("the default pool is no larger than the machine") {
  CHECK(ThreadPool().size() >= 1);
  CHECK(ThreadPool().size() <= static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace rw::cpu
