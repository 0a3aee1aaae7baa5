#pragma once

// What the bindings of quantized ops share.

#include "kernels/cpu/quantized/loops.h"
#include "runtime/backends/cpu/binding.h"
#include "runtime/calls/quantized.h"

namespace rw::cpu {

/// Of a tensor of that type. While planning, the scale and the zero point are not known.
Levels levels_of(const KernelCall& call, const calls::Quantization& slots, DType dtype);

/// A hash of a constant's contents, for the name of a packed form that depends on them.
size_t digest_of(NodeInfo& node, size_t slot);

/// Whether a residual is absent, has the result's sizes, or is one of its rows.
bool is_whole_or_row(const TensorView& residual, const TensorView& y);

}  // namespace rw::cpu
