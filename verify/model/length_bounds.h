#pragma once

// The lengths at which a model starts to behave otherwise, and what it costs to go there.

#include "verify/model/sample_inputs.h"

namespace rw {

/// The constants that an inferred model holds input sizes or positions against: where a slice
/// ends, a window's width, a threshold in a condition. With each, the input dims that it may be
/// for.
std::map<int64_t, std::map<std::string, Dim>> find_length_bounds(const Model& model);

/// About how many elements a run at these sizes writes, with 64 multiplications counting as one.
double estimate_work(const Graph& graph, const SizesByName& sizes);

}  // namespace rw
