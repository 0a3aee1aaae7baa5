#include "engine/base/interrupt.h"

#include <chrono>
#include <utility>

namespace rw {
namespace {

constexpr std::chrono::milliseconds kPollingTime{100};

thread_local void (*thread_poll)() = nullptr;
thread_local std::chrono::steady_clock::time_point next_poll;

}  // namespace

InterruptScope::InterruptScope(void (*poll)()) : outer_(std::exchange(thread_poll, poll)) {
  next_poll = std::chrono::steady_clock::now() + kPollingTime;
}

InterruptScope::~InterruptScope() { thread_poll = outer_; }

void allow_interrupt() {
  if (!thread_poll || std::chrono::steady_clock::now() < next_poll) return;
  thread_poll();
  next_poll = std::chrono::steady_clock::now() + kPollingTime;
}

}  // namespace rw
