#pragma once

// Fully connected layers, with their epilogues.

#include "kernels/cpu/weights.h"

namespace rw::cpu {

/// Weights and a bias. The weights are `packed`, or if that is null, `plain` f32 read in place.
struct Projection {
  const PackedWeights* packed = nullptr;
  Matrix plain;
  const float* bias = nullptr;

  int64_t depth() const { return packed ? packed->depth() : plain.depth; }
  int64_t columns() const { return packed ? packed->columns() : plain.columns; }
};

/// `y = activation(x w + bias + residual)`, or with a gate, `activation(x g + b) * (x w + bias)`.
/// The depth is at least 1.
struct Linear {
  int64_t rows = 0;
  const float* x = nullptr;
  int64_t x_stride = 0;
  /// Under a bf16 step, `x` may hold pairs of bf16 already. Strides and offsets then count pairs.
  bool is_rounded = false;
  /// As in Block, and only for F32 panels or rounded rows. The segments share the depth equally.
  const int64_t* row_offsets = nullptr;
  std::span<const int64_t> segments = kOneSegment;
  Projection weights;
  /// Absent if it has no columns; else shaped like `weights`.
  Projection gate;
  /// Laid out like `y`, whose place it may take. Not with a gate.
  const float* residual = nullptr;
  float* y = nullptr;
  int64_t y_stride = 0;
  Activation activation;
  /// A bf16 step needs BF16 panels, and rounds `x` to bf16.
  Step step = Step::Fma;
  /// Needs plain weights or F32 panels.
  bool use_blas = false;

  bool is_gated() const { return gate.columns() > 0; }
};

/// Reads only sizes and formats.
size_t scratch_bytes(const Linear& linear, int threads);
void run(const Linear& linear, std::byte* scratch, ThreadPool& pool);

}  // namespace rw::cpu
