#include "runtime/execute/slot_access.h"

#include <cstring>

#include "runtime/interface/op_call.h"

namespace rw::runtime {

int64_t single_integer(const Slot& slot, std::string_view what) {
  if (!slot.is_tensor()) fail("{} must be a tensor", what);
  if (slot.view().count() != 1)
    fail("{} needs one element, found shape {}", what, to_string(slot.view().sizes));
  int64_t number = 0;
  convert(slot.dtype, slot.data, DType::I64, &number, 1);
  return number;
}

void copy_slice(const AxisSlice& slice, std::byte* part, bool into_whole) {
  const Lanes lanes(slice.whole.sizes, slice.axis);
  const size_t step = lanes.inner * element_size(slice.whole.dtype);
  const size_t run = slice.length * step;
  for (int64_t outer = 0; outer < lanes.outer && run > 0; ++outer, part += run) {
    std::byte* spot = slice.whole.data + (outer * lanes.length + slice.start) * step;
    std::memcpy(into_whole ? spot : part, into_whole ? part : spot, run);
  }
}

}  // namespace rw::runtime
