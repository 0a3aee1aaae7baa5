// Device memory: a region of its own, closed to the host, in which each allocation has exact
// bounds.

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <vector>

#include "engine/graph/dtype.h"
#include "tests/cuda/emulation/machine.h"

namespace rw::emulation {
namespace {

constexpr size_t kRegionBytes = size_t{2} << 30, kPageBytes = 4096;
/// Of each allocation, this much starts as NaNs. The rest costs nothing until it is touched.
constexpr size_t kPoisonedBytes = size_t{1} << 20;

struct Region {
  char* start = static_cast<char*>(
      mmap(nullptr, kRegionBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  /// Sizes by address.
  std::map<char*, size_t, std::greater<>> allocations;
  /// The one that was found last.
  const char *recent_start = nullptr, *recent_end = nullptr;
  bool is_open = false;

  /// After a page that belongs to nothing. It is aligned no better than cudaMalloc promises.
  char* next_address() const {
    const char* end =
        allocations.empty() ? start : allocations.begin()->first + allocations.begin()->second;
    return start + ((end - start) / kPageBytes + 2) * kPageBytes + 256;
  }
};

Region& region() {
  static Region the_region;
  return the_region;
}

struct PendingUpload {
  const char* from;
  std::string bytes;
};
std::vector<PendingUpload> pending_uploads;
/// Sizes by address.
std::map<const char*, size_t, std::greater<>> pinned_blocks;

bool is_pinned(const char* place) {
  const auto found = pinned_blocks.lower_bound(place);
  return found != pinned_blocks.end() && place < found->first + found->second;
}

}  // namespace

bool is_device_memory(const void* place, size_t bytes) {
  Region& r = region();
  char* first = static_cast<char*>(const_cast<void*>(place));
  if (first < r.recent_start || first >= r.recent_end) {
    const auto found = r.allocations.lower_bound(first);
    if (found == r.allocations.end()) return false;
    r.recent_start = found->first;
    r.recent_end = found->first + found->second;
  }
  return first <= r.recent_end && bytes <= static_cast<size_t>(r.recent_end - first);
}

void with_memory_open(const std::function<void()>& work) {
  Region& r = region();
  if (r.is_open) return work();
  r.is_open = mprotect(r.start, kRegionBytes, PROT_READ | PROT_WRITE) == 0;
  work();
  r.is_open = mprotect(r.start, kRegionBytes, PROT_NONE) != 0;
}

void finish_uploads() {
  for (const auto& [from, bytes] : pending_uploads) {
    if (!is_pinned(from) || bytes != std::string_view(from, bytes.size()))
      report_fault("pinned memory changed during its upload");
  }
  pending_uploads.clear();
}

void check_access(const void* place, unsigned long bytes, unsigned long alignment) {
  if (bytes < std::size(controls().accesses)) ++controls().accesses[bytes];
  if (reinterpret_cast<uintptr_t>(place) % alignment != 0) abort_kernel("a misaligned access");
  if (is_device_memory(place, bytes)) return;
  const bool is_near = place >= region().start && place < region().start + kRegionBytes;
  abort_kernel(is_near ? "an access beyond an allocation" : "an access to host memory");
}

float widen(bool is_bf16, unsigned short bits) {
  return is_bf16 ? std::bit_cast<float>(uint32_t{bits} << 16)
                 : static_cast<float>(std::bit_cast<Half>(bits));
}

unsigned short narrow(bool is_bf16, float value) {
  return is_bf16 ? BFloat16(value).bits : std::bit_cast<uint16_t>(static_cast<Half>(value));
}

size_t size_of(cudaDataType type) { return type == CUDA_R_32F ? 4 : 2; }

float element_at(const void* data, cudaDataType type, int64_t index) {
  return type == CUDA_R_32F ? static_cast<const float*>(data)[index]
                            : widen(type == CUDA_R_16BF, static_cast<const uint16_t*>(data)[index]);
}

void set_element(void* data, cudaDataType type, int64_t index, float value) {
  if (type == CUDA_R_32F) {
    static_cast<float*>(data)[index] = value;
  } else {
    static_cast<uint16_t*>(data)[index] = narrow(type == CUDA_R_16BF, value);
  }
}

}  // namespace rw::emulation

using namespace rw::emulation;

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  if (is_any_stream_captured()) return cudaErrorStreamCaptureUnsupported;
  if (controls().current_device != 0) return cudaErrorInvalidDevice;
  Region& r = region();
  char* start = r.next_address();
  if (r.start == MAP_FAILED || start - r.start + bytes > kRegionBytes)
    return cudaErrorMemoryAllocation;
  r.allocations[start] = bytes;
  ++controls().allocations;
  with_memory_open([&] { std::memset(start, 0xff, std::min(bytes, kPoisonedBytes)); });
  *memory = start;
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  Region& r = region();
  r.recent_start = r.recent_end = nullptr;
  if (!memory || r.allocations.erase(static_cast<char*>(memory)) == 1) return cudaSuccess;
  report_fault("cudaFree of what was not allocated");
  return cudaErrorInvalidValue;
}

cudaError_t cudaMallocHost(void** memory, size_t bytes) {
  if (is_any_stream_captured()) return cudaErrorStreamCaptureUnsupported;
  char* block = new char[bytes];
  pinned_blocks[block] = bytes;
  *memory = block;
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* memory) {
  char* block = static_cast<char*>(memory);
  if (pinned_blocks.erase(block) == 0) return cudaErrorInvalidValue;
  delete[] block;
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (is_device_memory(to, bytes) != (kind != cudaMemcpyDeviceToHost) ||
      is_device_memory(from, bytes) != (kind != cudaMemcpyHostToDevice)) {
    return cudaErrorInvalidValue;
  }
  // A graph would keep the address of host memory that is gone by the time it runs.
  if (kind != cudaMemcpyDeviceToDevice && is_any_stream_captured())
    return cudaErrorStreamCaptureUnsupported;
  if (kind == cudaMemcpyHostToDevice) controls().uploaded_bytes += static_cast<long>(bytes);
  if (const auto* source = static_cast<const char*>(from); is_pinned(source))
    pending_uploads.push_back({source, std::string(source, bytes)});
  enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  if (!is_device_memory(to, bytes)) return cudaErrorInvalidValue;
  enqueue(stream, [=] { std::memset(to, value, bytes); });
  return cudaSuccess;
}
