#pragma once

// The backward pass of attention, in memory that is linear in the sequence.

#include "kernels/cpu/attention.h"

namespace rw::cpu {

struct AttentionGradient {
  /// Its sizes, operands and masks. It has no past keys and no rotation.
  Attention forward;
  Heads<const float> y, dy;
  /// The last two may be absent.
  Heads<float> dq, dk, dv;
};

/// Reads only sizes, none of which is 0.
size_t scratch_bytes(const AttentionGradient& gradient, int threads);
void run(const AttentionGradient& gradient, std::byte* scratch, ThreadPool& pool);

}  // namespace rw::cpu
