#pragma once

// MaxPool of bytes, in channels-last images.

#include "kernels/cpu/thread_pool.h"
#include "kernels/window.h"

namespace rw::cpu {

void pool_largest_bytes(const Window& window, bool is_signed, const uint8_t* x, uint8_t* y,
                        ThreadPool& pool);

}  // namespace rw::cpu
