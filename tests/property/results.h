#pragma once

#include <string>

#include "engine/ops/model.h"
#include "runtime/session.h"

namespace rw {

NamedTensors run_on(Device device, const Model& model, const NamedTensors& inputs);

/// The first difference in names, types or shapes, or in numbers by more than `tolerance` times
/// the tensor's magnitude. Empty if there is none.
std::string first_difference(const NamedTensors& expected, const NamedTensors& found,
                             double tolerance);

}  // namespace rw
