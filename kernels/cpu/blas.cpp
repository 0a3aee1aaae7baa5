#include "kernels/cpu/blas.h"

#include <cblas.h>
#include <dlfcn.h>
#include <sched.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <string>

namespace rw::cpu {
namespace {

/// OpenBLAS starts one thread for each CPU that its loader may use, so for a moment that is one.
void* open_on_one_cpu(const char* name) {
  cpu_set_t all;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(std::max(sched_getcpu(), 0), &one);
  const bool narrowed =
      sched_getaffinity(0, sizeof all, &all) == 0 && sched_setaffinity(0, sizeof one, &one) == 0;
  void* library = dlopen(name, RTLD_NOW);
  if (narrowed) sched_setaffinity(0, sizeof all, &all);
  return library;
}

struct OpenBlas {
  decltype(&cblas_sgemm) sgemm;
  decltype(&cblas_sgemv) sgemv;
  decltype(&cblas_dgemm) dgemm;

  OpenBlas() {
    // A program that has loaded it already keeps its own settings.
    void* library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_NOLOAD);
    if (!library) {
      library = open_on_one_cpu("libopenblas.so.0");
      if (!library) library = open_on_one_cpu(RWENGINE_OPENBLAS_LIBRARY);
      if (!library)
        throw std::runtime_error(
            std::string("cannot load OpenBLAS (Debian's package is libopenblas0): ") + dlerror());
      find<void (*)(int)>(library, "openblas_set_num_threads")(1);
    }
    sgemm = find<decltype(sgemm)>(library, "cblas_sgemm");
    sgemv = find<decltype(sgemv)>(library, "cblas_sgemv");
    dgemm = find<decltype(dgemm)>(library, "cblas_dgemm");
  }

  template <class Function>
  static Function find(void* library, const char* name) {
    void* symbol = dlsym(library, name);
    if (!symbol) throw std::runtime_error(std::string("this OpenBLAS has no ") + name);
    return reinterpret_cast<Function>(symbol);
  }
};

const OpenBlas& openblas() {
  static const OpenBlas library;
  return library;
}

/// `c = a b + beta c` for rows of `a` that are evenly spaced.
void gemm(const Block& block, bool b_transposed, float beta) {
  if (block.rows == 1) {
    const auto [rows, columns] = b_transposed ? std::pair(block.columns, block.depth)
                                              : std::pair(block.depth, block.columns);
    // Some versions multiply by beta even when it is 0, which would keep a NaN.
    if (beta == 0) std::fill_n(block.c, block.columns, 0.0F);
    openblas().sgemv(CblasRowMajor, b_transposed ? CblasNoTrans : CblasTrans, rows, columns, 1,
                     block.b, block.b_stride, block.a, 1, 1, block.c, 1);
  } else {
    openblas().sgemm(CblasRowMajor, CblasNoTrans, b_transposed ? CblasTrans : CblasNoTrans,
                     block.rows, block.columns, block.depth, 1, block.a, block.a_stride, block.b,
                     block.b_stride, beta, block.c, block.c_stride);
  }
}

/// The same for a convolution's rows, which are gathered piece by piece.
void gathered_gemm(const Block& block, float beta) {
  constexpr int64_t kSide = 96;
  float gathered[kSide * kSide];
  Block piece = block;
  piece.a = gathered;
  piece.a_stride = kSide;
  for (int64_t row = 0; row < block.rows; row += kSide) {
    piece.rows = std::min(kSide, block.rows - row);
    piece.c = block.c + row * block.c_stride;
    piece.b = block.b;
    for (const int64_t segment : block.segments) {
      for (int64_t k = 0; k < block.depth; k += kSide) {
        piece.depth = std::min(kSide, block.depth - k);
        for (int64_t r = 0; r < piece.rows; ++r) {
          std::copy_n(block.row(row + r) + segment + k, piece.depth, gathered + r * kSide);
        }
        gemm(piece, false, piece.b == block.b ? beta : 1);
        piece.b += piece.depth * block.b_stride;
      }
    }
  }
}

}  // namespace

void load_blas() { openblas(); }

bool has_blas() try {
  load_blas();
  return true;
} catch (const std::runtime_error&) {
  return false;
}

void blas_multiply(const Block& block, bool b_transposed) {
  if (block.addend && block.addend != block.c) {
    for (int64_t row = 0; row < block.rows; ++row) {
      std::copy_n(block.addend + row * block.addend_stride, block.columns,
                  block.c + row * block.c_stride);
    }
  }
  const float beta = block.addend ? 1 : 0;
  if (block.row_offsets || block.segments.size() > 1 || block.segments[0] != 0) {
    gathered_gemm(block, beta);
  } else {
    gemm(block, b_transposed, beta);
  }
  if (!block.bias && !block.activation) return;
  Block rest = block;
  rest.addend = nullptr;
  simd().finish(rest, block.c, block.c_stride);
}

void blas_multiply_f64(const double* a, const double* b, double* c, int64_t rows, int64_t depth,
                       int64_t columns) {
  openblas().dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows, columns, depth, 1, a, depth, b,
                   columns, 0, c, columns);
}

}  // namespace rw::cpu
