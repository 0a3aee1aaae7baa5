#pragma once

// Matrix products whose rows are made multiples of 16 bytes, as cuBLAS needs them for the full
// speed of tensor cores ("Tensor Core Usage" in its manual).

#include "kernels/cuda/product.h"

namespace rw::cuda {

/// With the depth and the columns that it runs at. They stay unless the type has 16 bits, and the
/// sides are long enough to repay the copies.
Product padded(Product product);
/// Whether `padded` changes it.
bool needs_padding(const Product& product);

size_t scratch_bytes(const Product& product);
/// Each matrix whose sizes change passes through the scratch memory, which is 16-byte aligned.
void run_padded(const Product& product, void* scratch, const Stream& stream);

}  // namespace rw::cuda
