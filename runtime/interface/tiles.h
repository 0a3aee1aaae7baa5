#pragma once

// A node's meaning as one tile program, as a back end gets it. Its values are f32, f16, bf16 or
// bool, and are all computed in f32.

#include "kernels/tile/program.h"
#include "runtime/interface/kernel.h"

namespace rw {

struct Tiles {
  /// One of the node's inputs, or else a constant in the back end's memory.
  struct Source {
    size_t slot = 0;
    /// Undefined for an input.
    DType dtype = DType::Undefined;
    std::vector<int64_t> sizes;
    /// Null for weights that the product's kernel has packed.
    std::shared_ptr<const void> data;

    TensorView in(const KernelCall& call) const {
      if (dtype == DType::Undefined) return call.input(slot);
      return {dtype, sizes, const_cast<void*>(data.get())};
    }
  };
  struct Result {
    size_t index;
    /// It comes from a reduction that did not keep its axis.
    bool lacks_last_axis;
  };

  tile::Program program;
  std::vector<Source> sources;
  /// None, or `x` and a matrix `w`, whose product is the program's input after the `sources`.
  std::vector<Source> factors;
  /// Of the node, for each of the program's outputs: the first, and those that are read.
  std::vector<Result> results;
};

}  // namespace rw
