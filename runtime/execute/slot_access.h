#pragma once

// Reading and writing the tensor in a slot, for the ops that the executor runs itself.

#include <string_view>

#include "runtime/execute/frame.h"

namespace rw::runtime {

/// Throws unless the slot holds a tensor of one element.
int64_t single_integer(const Slot& slot, std::string_view what);

/// `length` places along one axis of a tensor, from `start` on.
struct AxisSlice {
  const Slot& whole;
  int axis;
  int64_t start, length;
};

/// Copies between a dense part and its place in the whole.
void copy_slice(const AxisSlice& slice, std::byte* part, bool into_whole);

}  // namespace rw::runtime
