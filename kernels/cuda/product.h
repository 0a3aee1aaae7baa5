#pragma once

// Matrix products on cuBLASLt.

#include "kernels/cuda/stream.h"

namespace rw::cuda {

/// `y = activation(scale * x w + bias + residual)` for dense row-major matrices, summed in f32.
struct Product {
  struct Matrices {
    void* data = nullptr;
    Index batch_stride = 0;
    bool transposed = false;
    /// Only for `w`, and only for `run_padded`: its sides are those of `padded` already.
    bool is_padded = false;
  };

  Element element = Element::F32;
  Index batch = 1, rows = 0, depth = 0, columns = 0;
  Matrices x, w, y;
  float scale = 1;
  /// These need `batch == 1`. The bias is a row, and the residual is like `y`.
  void* bias = nullptr;
  void* residual = nullptr;
  Activation activation;
};

/// On cuBLASLt. What its epilogues lack takes a second pass.
void run(const Product& product, const Stream& stream);

/// That second pass: `y = activation(sums + bias + residual)`, unless that is `y` already.
void finish(const Product& product, void* sums, const Stream& stream);

struct BlasDestroy {
  void operator()(cublasLtContext* handle) const;
};
using BlasHandle = std::unique_ptr<cublasLtContext, BlasDestroy>;
BlasHandle open_blas();

}  // namespace rw::cuda
