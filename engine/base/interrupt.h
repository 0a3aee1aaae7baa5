#pragma once

// Lets the program that embeds us stop a long job.

namespace rw {

/// While it lives, this thread's long jobs call `poll` a few times a second. To stop the job, it
/// throws something that is no std::exception, so that nothing takes it for bad input.
class InterruptScope {
 public:
  explicit InterruptScope(void (*poll)());
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

 private:
  void (*outer_)();
};

/// For each step of a loop that may take long, where an exception does no harm.
void allow_interrupt();

}  // namespace rw
