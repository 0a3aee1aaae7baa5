#include "runtime/execute/held_value.h"

#include <cstring>

namespace rw::runtime {
namespace {

std::shared_ptr<void> allocate_on_host(size_t bytes) {
  constexpr std::align_val_t kAlignment{64};
  return {operator new(bytes, kAlignment),
          [](void* memory) { operator delete(memory, kAlignment); }};
}

}  // namespace

void HeldValue::reserve(DType new_dtype, std::span<const int64_t> new_sizes, bool on_device,
                        int64_t room, const DeviceAccess& device) {
  const size_t bytes =
      room == 0 ? byte_count(new_dtype, new_sizes)
                : byte_count(new_dtype, std::array{new_sizes[0], new_sizes[1], room, new_sizes[3]});
  if (!memory_ || bytes > capacity_ || on_device != place.is_on_device) {
    // A dense value that has grown will grow again.
    const size_t wanted = std::max<size_t>(memory_ && room == 0 ? bytes + bytes / 2 : bytes, 1);
    memory_ = on_device ? device.backend->allocate(wanted) : allocate_on_host(wanted);
    capacity_ = wanted;
  }
  dtype = new_dtype;
  sizes.assign(new_sizes.begin(), new_sizes.end());
  place = {static_cast<std::byte*>(memory_.get()), on_device, room};
}

void HeldValue::fill_from(const Whereabouts& from, const DeviceAccess& device) const {
  const size_t total = byte_count(dtype, sizes);
  if (total == 0) return;
  const int64_t heads = from.room == 0 && place.room == 0 ? 1 : sizes[0] * sizes[1];
  const size_t bytes = total / heads;
  const auto head_at = [&](const Whereabouts& where, int64_t head) {
    return where.data + head * (where.room == 0 ? bytes : bytes / sizes[2] * where.room);
  };
  for (int64_t head = 0; head < heads; ++head) {
    std::byte *to = head_at(place, head), *source = head_at(from, head);
    if (place.is_on_device) {
      from.is_on_device ? device.queue->copy(to, source, bytes)
                        : device.queue->upload(to, source, bytes);
    } else if (from.is_on_device) {
      device.queue->download(to, source, bytes);
    } else {
      std::memcpy(to, source, bytes);
    }
  }
  if (from.is_on_device) device.queue->wait();
}

}  // namespace rw::runtime
