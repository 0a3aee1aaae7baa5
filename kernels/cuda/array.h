#pragma once

// How kernels see tensors. NVRTC compiles this too, so it includes no standard header.

#include "kernels/activation.h"

namespace rw::cuda {

using Index = long long;

enum class Element : int { F32, F16, BF16, Bool, I32, I64 };

constexpr int kMaxAxes = 8;
constexpr int kWarpSize = 32;
/// A thread takes this many neighbours at once: 16 bytes of a 16-bit type.
constexpr int kPack = 8;

/// The places that a kernel visits: fewer than 2^31, on at least one axis. The last axis is a row.
struct Extents {
  int rank = 1;
  unsigned sizes[kMaxAxes] = {1};
};

/// A tensor in device memory, with a stride in elements for each axis of some Extents.
struct Operand {
  /// Null if absent.
  void* data = nullptr;
  Element element = Element::F32;
  Index strides[kMaxAxes] = {};
};

/// Where a kernel reports an index that it refused to follow.
struct IndexFault {
  Index index;
  /// Of the axis.
  Index size;
  Index happened;
};

constexpr int kMaxTileOperands = 24;

/// The parameter of a kernel that was compiled from a tile program: inputs, then outputs.
struct TileArguments {
  Extents extents;
  unsigned rows = 0;
  Operand operands[kMaxTileOperands];
};

}  // namespace rw::cuda
