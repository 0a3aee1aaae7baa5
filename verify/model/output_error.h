#pragma once

// Measures how far lossy rules have moved a model's outputs.

#include "engine/ops/model.h"

namespace rw::verify {

struct OutputError {
  std::string name;
  /// The norm of the difference over that of the original; for other than floats, the share of
  /// elements that differ.
  double error;
};

/// The worst output first. Throws if either model does not run on these inputs.
std::vector<OutputError> measure_output_errors(Model before, Model after,
                                               const NamedTensors& inputs);

}  // namespace rw::verify
