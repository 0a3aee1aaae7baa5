#pragma once

// Times repeated runs, and words the result.

#include <string>
#include <vector>

#include "runtime/session.h"

namespace rw::jobs {

struct TimedRuns {
  NamedTensors outputs;
  /// Of each run, in order.
  std::vector<double> seconds;
};

/// Runs `repeat` times. `profile`, which may be null, leaves out the first of several runs.
TimedRuns time_runs(Session& session, const NamedTensors& inputs, int repeat, Profile* profile);

/// One line for each tensor: its name, its type, and its values or their range.
std::string summarize(const NamedTensors& tensors);
/// "1.25 ms a run (median of 20; fastest 1.20 ms, first 2.10 ms)".
std::string summarize_times(std::vector<double> seconds);

}  // namespace rw::jobs
