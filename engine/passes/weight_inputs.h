#pragma once

// Turns constants into inputs, which no rule or fold may look into, and back.

#include <string>
#include <vector>

#include "engine/ops/model.h"

namespace rw::passes {

/// Each of these constants of the main graph becomes an input, with its contents as the default.
void constants_to_inputs(Model& model, const std::vector<Value*>& constants);
/// Each of the inputs of these names becomes its default.
void inputs_to_constants(Model& model, const std::vector<std::string>& names);

}  // namespace rw::passes
