#pragma once

// The lengths at which a model starts to behave otherwise, and what it costs to go there.

#include <set>

#include "verify/model/sample_inputs.h"

namespace rw::verify {

struct LengthBound {
  /// Of the inputs.
  int64_t length;
  /// It is on their leading dims.
  bool of_batch;
  auto operator<=>(const LengthBound&) const = default;
};

/// From the constants that the model holds sizes or positions against: where a slice ends, a
/// window's width, a threshold in a condition, the range of a narrow type.
std::set<LengthBound> find_length_bounds(const InputSampler& sampler);

/// About how many elements a run at these sizes writes, with 64 multiplications counting as one.
double estimate_work(const Graph& graph, const SizesByName& sizes);

}  // namespace rw::verify
