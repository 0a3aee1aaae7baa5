#pragma once

#include <vector>

#include "kernels/cpu/quantized/loops.h"

namespace rw::cpu {

/// The quantized loops of each instruction set, on plain C++ that follows its definition.
std::vector<const QuantizedLoops*> emulated_quantized_loops();

}  // namespace rw::cpu
