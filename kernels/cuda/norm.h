#pragma once

// LayerNorm and RMSNorm on the device, with their sums and embeddings.

#include "kernels/cuda/stream.h"

namespace rw::cuda {

/// A row stays in the registers of one block.
constexpr unsigned kMaxNormWidth = 16384;

/// LayerNorm or RMSNorm of each row of a sum, in one pass over memory.
struct Norm {
  static constexpr int kTerms = 4;
  /// Terms and their ids may be absent. A term with ids is a dense table that they index.
  enum Place : int { Terms = 0, Ids = kTerms, Gamma = 2 * kTerms, Beta, Sum, Y, kOperands };

  Extents extents;
  Operand operands[kOperands];
  Index table_rows[kTerms] = {};
  float epsilon = 0;
  /// False for RMSNorm.
  bool centered = true;
};

void run(Norm norm, const Stream& stream);

}  // namespace rw::cuda
