#pragma once

// What binds matrix products to cuBLASLt.

#include "kernels/cuda/product.h"
#include "runtime/backends/cuda/binding.h"

namespace rw::cuda {

/// The rows of `x` times the matrix `w`, with no place for the result yet. Counts its work.
Product describe_product(const TensorView& x, const TensorView& w, bool transposed,
                         Launcher& launcher);

/// Pads it for tensor cores where that helps.
void start_product(const Product& product, Launcher& launcher);

}  // namespace rw::cuda
