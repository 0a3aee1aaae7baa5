#pragma once

// The work of `explain`, apart from how it was asked for.

#include <map>

#include "engine/explain/explain.h"

namespace rw::jobs {

struct ExplainJob {
  std::string rule, target;
  std::vector<std::string> lossy;
  std::map<std::string, int64_t> dims;
  size_t causes = 3;
  /// A node. With one, `rule` may be empty.
  std::string at;
};

explain::Explanation run_job(const ExplainJob& job, const lang::Program& given, Model model);

}  // namespace rw::jobs
