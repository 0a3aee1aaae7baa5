#pragma once

// Finds an op's plain kernel.

#include <vector>

#include "engine/graph/op_name.h"
#include "runtime/interface/op_call.h"

namespace rw::reference {

/// Null if the op has none. Control flow is the session's work.
PlainKernel find_plain_kernel(OpName op);

struct OpEntry {
  const char* op;
  PlainKernel kernel;
};
using OpEntries = std::vector<OpEntry>;

// One family a file.
OpEntries attention_ops();
OpEntries binary_ops();
OpEntries block_format_ops();
OpEntries convolution_ops();
OpEntries deformable_ops();
OpEntries generator_ops();
OpEntries indexing_ops();
OpEntries loss_ops();
OpEntries matrix_ops();
OpEntries movement_ops();
OpEntries ngram_ops();
OpEntries normalization_ops();
OpEntries ordering_ops();
OpEntries packing_ops();
OpEntries pooling_ops();
OpEntries quantization_ops();
OpEntries recurrent_ops();
OpEntries reduction_ops();
OpEntries region_ops();
OpEntries resampling_ops();
OpEntries shape_ops();
OpEntries signal_ops();
OpEntries stateful_ops();
OpEntries unary_ops();

}  // namespace rw::reference
