#pragma once

// Broadcast arithmetic with an activation.

#include "kernels/cpu/simd.h"
#include "kernels/cpu/sizes.h"
#include "kernels/cpu/thread_pool.h"

namespace rw::cpu {

/// `y = activation(a op b)`. Along the last axis, an operand's stride is 0 or 1. The dense result
/// may take the place of an operand that is not broadcast.
struct Binary {
  BinaryOp op = BinaryOp::Add;
  Extents extents;
  Strided<const float> a, b;
  Activation activation;
  float* y = nullptr;
};

void run(const Binary& binary, ThreadPool& pool);

/// `y` may be `x`.
void activate(const Activation& activation, const float* x, float* y, int64_t count,
              ThreadPool& pool);
void widen(Element element, const void* x, float* y, int64_t count, ThreadPool& pool);
void narrow(Element element, const float* x, void* y, int64_t count, ThreadPool& pool);

/// Drops axes of size 1, and joins neighbours along which both operands run evenly. At least one
/// axis remains.
void merge_axes(Extents& extents, Strides& a, Strides& b);

}  // namespace rw::cpu
