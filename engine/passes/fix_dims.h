#pragma once

// Specialises a model to given sizes.

#include <map>

#include "engine/ops/model.h"

namespace rw::passes {

/// Gives these input dims fixed sizes. Throws for a name that no input has, and for a size that
/// an earlier rewrite ruled out.
void fix_dims(Model& model, const std::map<std::string, int64_t>& sizes);

}  // namespace rw::passes
