#pragma once

#include <optional>
#include <vector>

#include "engine/ops/op_set.h"
#include "kernels/tile/program.h"

namespace rw::runtime {

/// A tensor that a tiled body reads: a constant, or else one of the node's inputs.
struct TileSource {
  DType dtype = DType::Undefined;
  Tensor constant;
  size_t slot = 0;
};

/// A node's meaning as one tile program, whatever the device. Its values are f32, f16, bf16 or
/// bool, and are all computed in f32.
struct TileBody {
  /// `x w`, for `w` of rank 2. It is the program's input after the `sources`.
  struct Product {
    TileSource x, w;
  };
  struct Result {
    size_t index;
    /// It comes from a reduction that did not keep its axis.
    bool lacks_last_axis;
  };

  tile::Program program;
  std::vector<TileSource> sources;
  std::optional<Product> product;
  /// Of the node, for each of the program's outputs: the first, and those that are read.
  std::vector<Result> results;
};

/// Empty unless the node, with all bodies expanded, is elementwise ops and reductions along the
/// last axis, after at most one MatMul of its inputs.
std::optional<TileBody> lower_to_tiles(const OpSet& ops, const Node& node);

}  // namespace rw::runtime
