#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "engine/ops/model.h"

namespace rw {

struct SampleOptions {
  /// Sizes by the name of an input dim. A name that no input has is an error.
  std::map<std::string, int64_t> dims;
  uint64_t seed = 0;
  /// For the dims not given: leading ones, and the others. The model's bounds come first.
  int64_t batch = 1, length = 8;
  /// Masks hide the end of the last batch row; otherwise they keep everything.
  bool padded = false;
};

/// Seeded inputs that the model can run on: floats are standard normal, integers that index a
/// table lie within it, and masks hold 0 and 1. Inputs with defaults are left out.
NamedTensors sample_inputs(const Model& model, const SampleOptions& options = {});

}  // namespace rw
