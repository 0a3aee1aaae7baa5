#include "runtime/execute/frame.h"

namespace rw::runtime {

Frame::Frame(const Schedule& of) : schedule(&of), slots(of.slots.size()), states(of.steps.size()) {
  for (size_t id = 0; id < slots.size(); ++id) {
    const SlotInfo& info = of.slots[id];
    if (!info.constant) continue;
    slots[id].dtype = info.constant.dtype();
    slots[id].sizes = info.constant.sizes();
    if (info.is_resident) slots[id].data = const_cast<std::byte*>(info.constant.bytes());
  }
}

}  // namespace rw::runtime
