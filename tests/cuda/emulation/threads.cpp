// A block's threads, as fibers. A warp runs as far as it can before the next one starts, and so
// does a lane, which is the schedule that a missing barrier likes least.

#include <sys/mman.h>

#include <algorithm>
#include <boost/context/detail/fcontext.hpp>
#include <cstdlib>
#include <vector>

#include "tests/cuda/emulation/machine.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace rw::emulation {
namespace {

// The bare contexts, since a faulting kernel's fibers are dropped without being unwound.
namespace fibers = boost::context::detail;

constexpr size_t kStackBytes = size_t{128} << 10, kMaxThreads = 1024;

struct Stack {
  const void* bottom = nullptr;
  size_t size = 0;
};

void announce_switch([[maybe_unused]] Stack to, [[maybe_unused]] void** fake_stack) {
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_start_switch_fiber(fake_stack, to.bottom, to.size);
#endif
}

/// Gives the stack that was left.
Stack confirm_switch([[maybe_unused]] void* fake_stack) {
  Stack left;
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_finish_switch_fiber(fake_stack, &left.bottom, &left.size);
#endif
  return left;
}

/// A dropped fiber leaves its frames' guards behind.
void clear_guards([[maybe_unused]] Stack stack) {
#ifdef __SANITIZE_ADDRESS__
  __asan_unpoison_memory_region(stack.bottom, stack.size);
#endif
}

/// Where the `turn`-th of `count` things stands.
unsigned in_order(unsigned turn, unsigned count) {
  return controls().is_reversed ? count - 1 - turn : turn;
}

class Block {
 public:
  enum class State : uint8_t { Ready, InWarpOperation, AtBarrier, Done };
  struct Thread {
    fibers::fcontext_t context = nullptr;
    State state = State::Ready;
    WarpOperation operation = nullptr;
    int barriers = 0;
  };

  Block(unsigned threads, const std::function<void()>& kernel)
      : kernel_(kernel), threads_(threads), operands_(threads) {}

  /// What went wrong, or null.
  const char* run() {
    current = this;
    forget_copies();
    for (unsigned id = 0; id < threads_.size(); ++id) {
      char* top = static_cast<char*>(const_cast<void*>(stack_of(id).bottom)) + kStackBytes;
      clear_guards({top - kStackBytes / 16, kStackBytes / 16});
      threads_[id] = {fibers::make_fcontext(top, kStackBytes, enter)};
    }
    const auto warps = static_cast<unsigned>(threads_.size() / kLanes);
    while (!fault_ && !are_all(threads_, State::Done)) {
      votes_ = true;
      for (unsigned turn = 0; turn < warps && !fault_; ++turn) run_warp(in_order(turn, warps));
      outcome_ = votes_;
      if (are_all(threads_, State::AtBarrier)) {
        for (Thread& thread : threads_) thread.state = State::Ready;
      } else if (!fault_ && !are_all(threads_, State::Done)) {
        fault_ = "a barrier that only some threads reach";
      }
    }
    for (unsigned id = 0; fault_ && id < threads_.size(); ++id) clear_guards(stack_of(id));
    return fault_;
  }

  bool barrier(bool vote) {
    if (++threads_[thread_index.x].barriers == controls().removed_barrier) return vote;
    votes_ = votes_ && vote;
    suspend(State::AtBarrier);
    return outcome_;
  }

  void with_warp(WarpOperation operation, void* operands) {
    threads_[thread_index.x].operation = operation;
    operands_[thread_index.x] = operands;
    suspend(State::InWarpOperation);
  }

  [[noreturn]] void leave(const char* fault) {
    fault_ = fault;
    suspend(State::Done);
    std::abort();
  }

  static inline Block* current = nullptr;

 private:
  static Stack stack_of(unsigned id) {
    static char* const stacks =
        static_cast<char*>(mmap(nullptr, kMaxThreads * kStackBytes, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    return {stacks + id * kStackBytes, kStackBytes};
  }

  static bool are_all(std::span<const Thread> threads, State state) {
    return std::ranges::count(threads, state, &Thread::state) == std::ssize(threads);
  }

  static void enter(fibers::transfer_t from) {
    current->scheduler_ = from.fctx;
    current->scheduler_stack_ = confirm_switch(nullptr);
    current->kernel_();
    current->leave(nullptr);
  }

  void suspend(State state) {
    threads_[thread_index.x].state = state;
    void* fake_stack = nullptr;
    announce_switch(scheduler_stack_, state == State::Done ? nullptr : &fake_stack);
    scheduler_ = fibers::jump_fcontext(scheduler_, nullptr).fctx;
    confirm_switch(fake_stack);
  }

  void resume(unsigned id) {
    thread_index = {id, 0, 0};
    void* fake_stack = nullptr;
    announce_switch(stack_of(id), &fake_stack);
    threads_[id].context = fibers::jump_fcontext(threads_[id].context, nullptr).fctx;
    confirm_switch(fake_stack);
  }

  void run_warp(unsigned warp) {
    const std::span<const Thread> lanes(&threads_[warp * kLanes], kLanes);
    while (true) {
      for (unsigned turn = 0; turn < kLanes && !fault_; ++turn)
        resume(warp * kLanes + in_order(turn, kLanes));
      if (fault_ || std::ranges::count(lanes, State::InWarpOperation, &Thread::state) == 0) return;
      if (!are_all(lanes, State::InWarpOperation) ||
          std::ranges::count(lanes, lanes[0].operation, &Thread::operation) != kLanes) {
        fault_ = "a warp operation that only some lanes reach";
        return;
      }
      lanes[0].operation(std::span<void* const, kLanes>(&operands_[warp * kLanes], kLanes));
    }
  }

  const std::function<void()>& kernel_;
  std::vector<Thread> threads_;
  std::vector<void*> operands_;
  fibers::fcontext_t scheduler_ = nullptr;
  Stack scheduler_stack_;
  bool votes_ = true, outcome_ = true;
  const char* fault_ = nullptr;
};

}  // namespace

Triple thread_index, block_index, block_size;

void run_grid(Triple grid, unsigned threads, const std::function<void()>& kernel) {
  block_size = {threads, 1, 1};
  Block block(threads, kernel);
  const unsigned blocks = grid.x * grid.y * grid.z;
  for (unsigned turn = 0; turn < blocks; ++turn) {
    const unsigned id = in_order(turn, blocks);
    block_index = {id % grid.x, id / grid.x % grid.y, id / grid.x / grid.y};
    if (const char* fault = block.run()) return report_fault(fault);
  }
}

void abort_kernel(const char* why) { Block::current->leave(why); }
bool barrier(bool vote) { return Block::current->barrier(vote); }
void with_warp(WarpOperation operation, void* operands) {
  Block::current->with_warp(operation, operands);
}

}  // namespace rw::emulation
