#pragma once

// The plain convolution, which the quantized ones share.

#include "runtime/interface/op_call.h"

namespace rw::reference {

/// The shape of Conv's result, and the result without its bias. `T` is as in product.h.
Dims convolution_sizes(const OpCall& call, IntSpan x, IntSpan w);
template <class T>
void convolve(OpCall& call, const T* x, IntSpan x_sizes, const T* w, IntSpan w_sizes, T* out);

}  // namespace rw::reference
