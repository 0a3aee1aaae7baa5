#pragma once

// Compares the outputs of two runs within a tolerance.

#include <optional>
#include <string>

#include "engine/graph/tensor.h"

namespace rw::verify {

/// Whether there is something to compare. An empty tensor has its shape.
bool has_finite_element(const Tensor& tensor);

/// What an error in one element is measured against: the largest ordinary element, and at least
/// `least`; 1 in the place of 0.
double typical_magnitude(const Tensor& tensor, double least = 1);

/// How the first output that differs does so, or nothing. Floats may differ by the rounding of
/// their type, measured against the largest expected value; all else must be equal.
std::optional<std::string> find_difference(const NamedTensors& expected, const NamedTensors& found,
                                           double least_tolerance = 0);

}  // namespace rw::verify
