#pragma once

// The values of one running schedule.

#include <memory>
#include <vector>

#include "runtime/compile/schedule.h"
#include "runtime/execute/arena.h"
#include "runtime/interface/kernel.h"

namespace rw::runtime {

struct BoundKernel;
struct Frame;

/// A value while running. It holds its arena block, if it has one, until it is released.
/// Only a tensor has an element type. An optional is its contents, or else has no block.
struct Slot {
  TensorView view() const { return {dtype, sizes, data}; }
  bool is_tensor() const { return dtype != DType::Undefined; }
  bool is_sequence() const { return !is_tensor() && block != Arena::kNoBlock; }

  DType dtype = DType::Undefined;
  Arena::BlockId block = Arena::kNoBlock;
  Sizes sizes;
  std::byte* data = nullptr;
};

/// What a session remembers of a step that is more than a plain kernel.
struct StepState {
  /// The set of input sizes that `kernel` and `plan` are for.
  uint64_t epoch = 0;
  /// Null if all decline.
  const BoundKernel* kernel = nullptr;
  KernelPlan plan;
  /// For the step's subgraphs, or its body.
  std::vector<Frame> children;
};

/// A session's values for one schedule.
struct Frame {
  explicit Frame(const Schedule& of);

  const Schedule* schedule;
  std::vector<Slot> slots;
  /// By step; made on first use.
  std::vector<std::unique_ptr<StepState>> states;
};

}  // namespace rw::runtime
