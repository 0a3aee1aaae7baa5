#pragma once

// Lowers an op's body to a tile program.

#include <optional>
#include <vector>

#include "engine/ops/evaluator.h"
#include "engine/ops/op_set.h"
#include "runtime/interface/tiles.h"

namespace rw::runtime {

/// A tensor that a tiled body reads: a constant, or else one of the node's inputs.
struct TileSource {
  DType dtype = DType::Undefined;
  Tensor constant;
  size_t slot = 0;
};

/// `Tiles` whose constants are not yet in a back end's memory.
struct TileBody {
  tile::Program program;
  std::vector<TileSource> sources, factors;
  std::vector<Tiles::Result> results;

  /// `place` gives a constant's address there.
  Tiles placed(absl::FunctionRef<std::shared_ptr<const void>(const TileSource&)> place) const;
};

/// Empty unless the node, with all bodies expanded, is elementwise ops and reductions along the
/// last axis, after at most one MatMul of its inputs.
std::optional<TileBody> lower_to_tiles(const OpSet& ops, const Evaluator& evaluator,
                                       const Node& node);

}  // namespace rw::runtime
