#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/ops/model.h"

namespace rw {

/// Everything that `rwengine apply` can be asked for.
struct ApplyJob {
  std::vector<std::string> rule_paths;
  std::filesystem::path model, output;
  std::string target;
  std::map<std::string, int64_t> dims;
  std::optional<uint64_t> shuffle_seed;
  std::vector<std::string> only, skip, required;
  bool traces = false, verifies = false;
  /// Either may be empty.
  std::filesystem::path inputs, report;
};

struct ApplyOutcome {
  /// The trace, what fired, and what was written.
  std::string summary;
  std::vector<std::string> warnings;
  /// Checks that did not hold. With any, the model is not written.
  std::vector<std::string> failures;
};

/// Loads into `model`, rewrites, checks and saves. Throws on bad input.
ApplyOutcome run_job(const ApplyJob& job, Model& model);

}  // namespace rw
