#pragma once

// Runs a tile program over whole tensors.

#include <span>
#include <vector>

#include "kernels/cpu/sizes.h"
#include "kernels/cpu/thread_pool.h"
#include "kernels/tile/program.h"

namespace rw::cpu {

/// The element types that a tile program reads and writes.
enum class TileElement : uint8_t { F32, F16, BF16, Bool };

/// An input or an output. Along the last axis its stride is 0 or 1, and an output's is dense.
struct TileOperand {
  std::byte* data = nullptr;
  TileElement element = TileElement::F32;
  Strides strides{};
  /// The element at `data`, where only a band of the operand is in memory.
  int64_t first_element = 0;
};

/// Runs a tile program over blocks that fit the first-level cache, an instruction at a time, so
/// that no value between its inputs and its outputs reaches memory.
class TileInterpreter {
 public:
  explicit TileInterpreter(tile::Program program);

  /// If so, the extents' last axis must be the one that the program reduces.
  bool reduces() const { return reduces_; }
  /// `extents` has at least two axes and one element.
  size_t scratch_bytes(const Extents& extents, int threads) const;
  /// Computes the rows [first_row, end_row), where a row runs along the last axis. With one
  /// output, that may take the place of an input that is not broadcast.
  void run(const Extents& extents, int64_t first_row, int64_t end_row,
           std::span<const TileOperand> inputs, std::span<const TileOperand> outputs,
           std::byte* scratch, ThreadPool& pool) const;

 private:
  class Worker;

  tile::Program program_;
  /// By instruction: the block of scratch memory that holds its result.
  std::vector<int> registers_;
  int register_count_ = 0;
  /// How many instructions have operands.
  int computing_count_ = 0;
  bool reduces_ = false;
};

}  // namespace rw::cpu
