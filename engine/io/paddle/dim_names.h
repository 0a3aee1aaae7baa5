#pragma once

// Names the dynamic dims of a Paddle model's inputs, which its file leaves nameless.

#include "engine/ops/model.h"

namespace rw::io::paddle {

/// Gives one name to the dims that some node matches or broadcasts with each other. The first
/// leading dim is `batch`, and any other is named for where it first stands: `ids_1`. As in any
/// model, a shared name only suggests that they are equal.
void name_input_dims(Model& model);

}  // namespace rw::io::paddle
