#pragma once

// Images are `[batch, channels, ...]` in the graph, but convolution is fastest with the channels
// last. A value that passes only between kernels that can take it so is stored so. Its sizes stay
// those of the graph, and nothing outside those kernels sees its bytes.

#include <cstddef>
#include <cstdint>

namespace rw {

/// The second base of a kernel that takes images in either layout. Such a kernel declines only
/// sizes that are errors, since whatever ran in its place would misread them.
struct LayoutUser {
  /// One bit for each slot that may be channels-last, and the same for the first result.
  uint32_t image_inputs = 0;
  bool image_output = false;
  /// All of those have the same layout, as in an elementwise op.
  bool one_layout = false;

  /// What was chosen.
  uint32_t channels_last_inputs = 0;
  bool channels_last_output = false;

  bool is_channels_last(size_t slot) const { return channels_last_inputs >> slot & 1; }
};

}  // namespace rw
