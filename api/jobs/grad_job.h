#pragma once

// The work of `grad`, apart from how it was asked for.

#include <string>
#include <vector>

#include "engine/lang/load/program.h"
#include "engine/ops/model.h"

namespace rw::jobs {

struct GradJob {
  /// Inputs and constants. `*` stands for any text, among the floats.
  std::vector<std::string> wrt;
  /// The constants among them become inputs, with their values as defaults.
  bool weights_as_inputs = false;
  /// The shipped rules fuse the forward pass first, so that attention is differentiated whole.
  bool fuses = true;
};

struct GradOutcome {
  /// With each `*` filled in.
  std::vector<std::string> wrt;
  std::vector<std::string> warnings;
};

/// Adds the backward pass to `model`. `given` lends its ops and derivatives. Throws on bad input.
GradOutcome run_job(const GradJob& job, const lang::Program& given, Model& model);

}  // namespace rw::jobs
