#pragma once

// Writes a tile program as CUDA C++.

#include <string>

#include "kernels/tile/program.h"

namespace rw::cuda {

bool has_reductions(const tile::Program& program);

/// CUDA C++ for the kernel `tile_kernel(TileArguments)`. With reductions it wants a block for each
/// row, and else a thread for each pack.
std::string tile_source(const tile::Program& program, int input_count);

}  // namespace rw::cuda
