#include "engine/base/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

namespace rw {
namespace {

constexpr int64_t kFirstDrawingMs = 1000, kRedrawingMs = 200;
constexpr const char* kWipeLine = "\r\x1b[K";

bool progress_enabled = false;

int64_t steady_milliseconds() {
  const auto elapsed = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(elapsed).count();
}

}  // namespace

void enable_progress() {
  const char* terminal = std::getenv("TERM");
  progress_enabled = isatty(STDERR_FILENO) && !(terminal && std::string_view(terminal) == "dumb");
}

Progress::Progress(std::string_view activity, uint64_t total)
    : activity_(activity),
      total_(total),
      next_drawing_ms_(steady_milliseconds() + kFirstDrawingMs) {}

Progress::~Progress() {
  if (drawn_) std::fputs(kWipeLine, stderr);
}

void Progress::advance(uint64_t amount) {
  done_ += amount;
  if (!progress_enabled || steady_milliseconds() < next_drawing_ms_) return;
  next_drawing_ms_ = steady_milliseconds() + kRedrawingMs;
  drawn_ = true;
  const std::string line = fmt::format("{}{}: {}{}", kWipeLine, activity_,
                                       total_ ? 100 * done_ / total_ : done_, total_ ? "%" : "");
  std::fputs(line.c_str(), stderr);
}

}  // namespace rw
