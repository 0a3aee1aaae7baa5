#pragma once

// Makes random ops comparable across a rewrite.

#include <string>
#include <vector>

#include "engine/ops/model.h"

namespace rw::verify {

/// Gives the random nodes of a model, and of its rewritten forms, seeds that correspond. Both then
/// draw the same numbers, and two draws still differ.
class FixedDraws {
 public:
  explicit FixedDraws(const Model& original);

  /// False if a draw has no seed to set, as in a fused op's body, or none of the original's is its.
  bool fix(Model& model) const;

 private:
  struct Draw {
    OpName op;
    /// Of its result, which a rewrite keeps unless it makes that an output.
    std::string name;
  };

  std::vector<Draw> draws_;
};

}  // namespace rw::verify
