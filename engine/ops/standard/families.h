#pragma once

// The tables of standard ops, one for each family.

#include <span>
#include <string_view>

#include "engine/ops/inference.h"

namespace rw {

/// One or more ops that share a signature (see signature.h) and an inference function.
struct StandardOps {
  std::string_view signature;
  void (*infer)(Inference&) = nullptr;
};
using OpFamily = std::span<const StandardOps>;

OpFamily attention_family();
OpFamily control_flow_family();
OpFamily convolution_family();
OpFamily elementwise_family();
OpFamily generator_family();
OpFamily image_family();
OpFamily indexing_family();
OpFamily matrix_family();
OpFamily normalization_family();
OpFamily quantization_family();
OpFamily recurrence_family();
OpFamily reduction_family();
OpFamily reshape_family();
OpFamily sequence_family();
OpFamily signal_family();
OpFamily slicing_family();

void assign_traits(Schema& schema);

/// The first result has the first input's shape.
inline void infer_same_shape(Inference& in) { in.copy_shape(0); }

}  // namespace rw
