// Counts the CPUs that this process may use.

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>
#include <thread>

#include "kernels/cpu/thread_pool.h"

namespace rw::cpu {
namespace {

/// The quota of one cgroup in CPUs; infinite if it has none.
double folder_quota(const std::string& folder, bool unified) {
  double quota = 0;
  double period = 0;
  if (unified) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : INFINITY;
}

/// The smallest quota among this process's cgroups and their ancestors.
double cgroup_quota() {
  double smallest = INFINITY;
  std::ifstream groups("/proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string path;
  while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string root = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/" + controllers;
    while (true) {
      smallest = std::min(smallest, folder_quota(root + path, unified));
      const size_t slash = path.rfind('/');
      if (slash == std::string::npos) break;
      path.resize(slash);
    }
  }
  return smallest;
}

}  // namespace

int available_cpus() {
  cpu_set_t mask;
  const double allowed = sched_getaffinity(0, sizeof mask, &mask) == 0
                             ? CPU_COUNT(&mask)
                             : std::thread::hardware_concurrency();
  return static_cast<int>(std::max(1.0, std::min(allowed, std::ceil(cgroup_quota()))));
}

}  // namespace rw::cpu
