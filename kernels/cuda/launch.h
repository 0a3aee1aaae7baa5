#pragma once

// The one place that launches kernels, so that the emulation can replace it.

#include "kernels/cuda/stream.h"

namespace rw::cuda {

/// Queues a kernel of one parameter.
template <class Arguments>
void launch(void (*kernel)(Arguments), dim3 blocks, unsigned threads, const Stream& stream,
            Arguments arguments) {
  void* parameters[] = {&arguments};
  check(cudaLaunchKernel(reinterpret_cast<const void*>(kernel), blocks, dim3(threads), parameters,
                         0, stream.handle),
        "cudaLaunchKernel");
}

}  // namespace rw::cuda
