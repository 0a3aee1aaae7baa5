#pragma once

// Matrix products on OpenBLAS.

#include "kernels/cpu/simd.h"

namespace rw::cpu {

/// Loads OpenBLAS on first use, so that a run without it pays nothing at start. It then works on
/// its caller's thread only. Throws a std::runtime_error if the library is not installed.
void load_blas();
/// The same, but it only says whether that worked.
bool has_blas();

/// `Simd::multiply` on OpenBLAS, for any number of columns. If `b_transposed`, `b_stride` leads
/// from column to column. It reads no more of `b` than it needs.
void blas_multiply(const Block& block, bool b_transposed = false);

/// Dense row-major `c = a b`.
void blas_multiply_f64(const double* a, const double* b, double* c, int64_t rows, int64_t depth,
                       int64_t columns);

/// The function that computes blocks: OpenBLAS's or our own.
inline void multiply_block(const Block& block, bool use_blas) {
  use_blas ? blas_multiply(block) : simd().multiply(block);
}

}  // namespace rw::cpu
