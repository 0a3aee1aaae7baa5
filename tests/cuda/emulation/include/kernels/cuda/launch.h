#pragma once

// Takes the place of the real header: a kernel is a host function here, of a type that
// cudaLaunchKernel could not know.

#include "kernels/cuda/stream.h"
#include "tests/cuda/emulation/machine.h"

namespace rw::cuda {

template <class Arguments>
void launch(void (*kernel)(Arguments), dim3 blocks, unsigned threads, const Stream& stream,
            const Arguments& arguments) {
  check(emulation::enqueue_kernel(blocks, threads, stream.handle, [=] { kernel(arguments); }),
        "cudaLaunchKernel");
}

}  // namespace rw::cuda
