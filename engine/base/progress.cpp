#include "engine/base/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "engine/base/interrupt.h"

namespace rw {
namespace {

constexpr int64_t kFirstDrawingMs = 1000, kRedrawingMs = 200;
constexpr const char* kWipeLine = "\r\x1b[K";

/// Whether there is a terminal, and no Progress has its line.
std::atomic<bool> line_is_free = false;
/// Belongs to the Progress that has the line.
int64_t next_drawing_ms = 0;

int64_t steady_milliseconds() {
  const auto elapsed = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(elapsed).count();
}

}  // namespace

void enable_progress() {
  const char* terminal = std::getenv("TERM");
  next_drawing_ms = steady_milliseconds() + kFirstDrawingMs;
  line_is_free = isatty(STDERR_FILENO) && !(terminal && std::string_view(terminal) == "dumb");
}

Progress::Progress(std::string_view activity, uint64_t total)
    : activity_(activity), total_(total), has_line_(line_is_free.exchange(false)) {}

Progress::~Progress() {
  if (drawn_) std::fputs(kWipeLine, stderr);
  if (has_line_) line_is_free = true;
}

void Progress::advance(uint64_t amount) {
  allow_interrupt();
  done_ += amount;
  if (!has_line_ || steady_milliseconds() < next_drawing_ms) return;
  next_drawing_ms = steady_milliseconds() + kRedrawingMs;
  drawn_ = true;
  const std::string line = fmt::format("{}{}: {}{}", kWipeLine, activity_,
                                       total_ ? 100 * done_ / total_ : done_, total_ ? "%" : "");
  std::fputs(line.c_str(), stderr);
}

}  // namespace rw
