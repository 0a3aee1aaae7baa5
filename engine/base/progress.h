#pragma once

// A progress line for long work on a terminal.

#include <cstdint>
#include <string_view>

namespace rw {

/// Lets `Progress` draw on standard error, if that is a terminal. A library user sees nothing.
void enable_progress();

/// One line that says how far some work is. It appears once the program has run for a second, and
/// is wiped at the end. One that is made while another lives stays silent.
class Progress {
 public:
  /// `activity` must outlive it. With a `total` it shows a percentage, and else the count.
  explicit Progress(std::string_view activity, uint64_t total = 0);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// This is also where a job may be interrupted.
  void advance(uint64_t amount = 1);

 private:
  std::string_view activity_;
  uint64_t total_, done_ = 0;
  bool has_line_;
  bool drawn_ = false;
};

}  // namespace rw
