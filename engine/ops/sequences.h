#pragma once

#include "engine/ops/model.h"

namespace rw {

/// Makes the readers of sequences read tensors instead, wherever the items can be told before a
/// run: exporters write `split`, `unbind` and `cat` through sequences. The nodes that built those
/// sequences stay, and run only for the readers that are left. The model must be inferred, and is
/// inferred afterwards.
void unroll_sequences(Model& model);

}  // namespace rw
