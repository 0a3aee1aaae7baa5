#pragma once

// Records and tabulates the kernels' times.

#include <string>
#include <vector>

namespace rw {

/// One execution of one kernel.
struct ProfileEvent {
  std::string op;
  /// The model's node; for a step of a body, the node whose body it is.
  std::string node;
  std::string kernel;
  /// The sizes of the inputs, as text.
  std::string shapes;
  /// In seconds; `start` counts from an arbitrary moment.
  double start = 0, duration = 0;
  double flops = 0;
};

struct Profile {
  std::vector<ProfileEvent> events;
  int runs = 0;
};

/// A table of time per run and GFLOP/s by op and kernel, slowest first.
std::string profile_table(const Profile& profile);
/// JSON for chrome://tracing and Perfetto.
std::string chrome_trace(const Profile& profile);

}  // namespace rw
