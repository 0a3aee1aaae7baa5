#pragma once

// 2:4 products on cuSPARSELt.

#include <optional>
#include <string>

#include "kernels/cuda/product.h"

namespace rw::cuda {

/// 2:4 weights in the form that cuSPARSELt multiplies by. Several threads may use them at once.
class SparseWeights {
 public:
  /// Why weights of this kind cannot be compressed, or nothing. It asks the library too.
  static std::string obstacle(Element element, Index depth, Index columns);
  /// Of a dense `[columns, depth]` matrix in host memory, with two zeros in each four of a row.
  static std::unique_ptr<SparseWeights> compress(Element element, Index depth, Index columns,
                                                 const void* transposed);

  virtual ~SparseWeights() = default;
  /// Empty if the library has no plan for so many rows.
  virtual std::optional<size_t> scratch_bytes(Index rows) const = 0;
  /// With these weights in place of `product.w`, for one batch and a scale of 1.
  virtual void run(const Product& product, void* scratch, const Stream& stream) const = 0;
};

}  // namespace rw::cuda
