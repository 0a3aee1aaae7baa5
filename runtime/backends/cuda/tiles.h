#pragma once

// Binds tile programs to generated kernels.

#include <map>

#include "kernels/cuda/tile_module.h"
#include "runtime/interface/device.h"

namespace rw::cuda {

/// Makes kernels of tile programs. Nodes with equal programs share one compilation.
class TileBinder {
 public:
  explicit TileBinder(int capability) : capability_(capability) {}
  /// Null declines.
  std::unique_ptr<Kernel> bind(Tiles tiles);

 private:
  int capability_;
  /// By source.
  std::map<std::string, TileModule> modules_;
};

}  // namespace rw::cuda
