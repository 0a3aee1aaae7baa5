#pragma once

// The work of `apply`, apart from how it was asked for.

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/lang/load/program.h"
#include "engine/ops/model.h"

namespace rw::jobs {

/// Everything that `rwengine apply` can be asked for.
struct ApplyJob {
  std::string target;
  std::map<std::string, int64_t> dims;
  std::optional<uint64_t> shuffle_seed;
  std::vector<std::string> lossy, only, skip, required;
  bool traces = false, verifies = false;
  /// Under `lossy`, the most error at an output; else for `verifies`, as in ModelCheck.
  std::optional<double> tolerance;
  /// Where the model came from, and where it goes. Any of these may be empty.
  std::filesystem::path source, output, inputs, report;
  /// In place of the file `inputs`.
  std::optional<NamedTensors> given_inputs;
};

struct ApplyOutcome {
  /// What fired, and what was written.
  std::string summary;
  /// Under `traces`, each rewrite as a diff.
  std::vector<std::string> trace;
  /// By the name of each rule in use.
  std::map<std::string, int64_t> hits;
  std::vector<std::string> warnings;
  /// Under `lossy`, by output.
  std::map<std::string, double> errors;
  /// Checks that did not hold. With any, the model is not written, but the report is.
  std::vector<std::string> failures;
};

/// Rewrites `model`, checks it and saves it. Throws on bad input.
ApplyOutcome run_job(const ApplyJob& job, const lang::Program& given, Model& model);

}  // namespace rw::jobs
