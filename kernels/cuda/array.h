#pragma once

// How kernels see tensors. NVRTC compiles this too, so it includes nothing.

namespace rw::cuda {

using Index = long long;

enum class Element : int { F32, F16, BF16, Bool, I32, I64 };

constexpr int kMaxAxes = 8;
constexpr int kWarpSize = 32;
/// A thread takes this many neighbours at once.
constexpr int kPack = 4;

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

/// As in rules/ops/activation.rw. Relu is a Clip.
struct Activation {
  enum Kind : int {
    None,
    Abs,
    Clip,
    Gelu,
    GeluTanh,
    HardSigmoid,
    HardSwish,
    LeakyRelu,
    Mish,
    Sigmoid,
    Sqrt,
    Swish,
    Tanh
  };
  Kind kind = None;
  float alpha = 0, beta = 0;
};

constexpr int kMaxTileOperands = 24;

/// The parameter of a kernel that was compiled from a tile program: inputs, then outputs.
struct TileArguments {
  Extents extents;
  unsigned rows = 0;
  Operand operands[kMaxTileOperands];
};

}  // namespace rw::cuda
