#include "engine/io/files/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>

#include "engine/base/error.h"
#include "engine/base/text.h"

static_assert(std::endian::native == std::endian::little, "files are mapped as little-endian");

namespace rw {
namespace {

/// The live mappings: sizes by address.
struct Mappings {
  std::mutex mutex;
  std::map<uintptr_t, size_t> sizes;
};

Mappings& mappings() {
  static Mappings& all = *new Mappings();  // outlives static tensors
  return all;
}

std::shared_ptr<const void> own_mapping(void* address, size_t size) {
  {
    const std::lock_guard lock(mappings().mutex);
    mappings().sizes[reinterpret_cast<uintptr_t>(address)] = size;
  }
  return {address, [size](void* mapped) {
            const std::lock_guard lock(mappings().mutex);
            mappings().sizes.erase(reinterpret_cast<uintptr_t>(mapped));
            munmap(mapped, size);
          }};
}

}  // namespace

void drop_mapped_pages(std::span<const std::byte> bytes) {
  static const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  const auto start = reinterpret_cast<uintptr_t>(bytes.data());
  const uintptr_t first = (start + page - 1) / page * page;
  const uintptr_t last = (start + bytes.size()) / page * page;
  if (first >= last) return;
  const std::lock_guard lock(mappings().mutex);
  auto mapping = mappings().sizes.upper_bound(first);
  if (mapping == mappings().sizes.begin()) return;
  --mapping;
  if (last <= mapping->first + mapping->second) {
    madvise(reinterpret_cast<void*>(first), last - first, MADV_DONTNEED);
  }
}

namespace io {

thread_local MappingLog* MappingLog::current_ = nullptr;

MappedFile::MappedFile(const std::filesystem::path& path) {
  const auto refuse = [&](std::string_view why) {
    fail("cannot read {}: {}", printable(path.string()), why);
  };
  // Opening a pipe would wait for its writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) refuse(std::strerror(errno));
  struct stat status {};
  const bool regular = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
  const size_t size = regular ? status.st_size : 0;
  void* address = size ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : nullptr;
  const int problem = errno;
  close(descriptor);
  if (!regular) refuse(S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file");
  if (address == MAP_FAILED) refuse(std::strerror(problem));
  if (!address) return;
  owner_ = own_mapping(address, size);
  bytes_ = {static_cast<const char*>(address), size};
  if (MappingLog* log = MappingLog::current_) {
    if (size <= MappingLog::kLargestCopied)
      *this = in_memory(std::string(bytes_));
    else
      log->mapped.push_back(std::filesystem::absolute(path));
  }
}

MappedFile MappedFile::in_memory(std::string bytes) {
  const auto owner = std::make_shared<std::string>(std::move(bytes));
  MappedFile file;
  file.bytes_ = *owner;
  file.owner_ = owner;
  return file;
}

Tensor MappedFile::tensor_at(uint64_t offset, DType dtype, Sizes sizes) const {
  if (dtype_bits(dtype) == 0) fail("a {} tensor cannot be stored as bytes", dtype_name(dtype));
  const size_t size = byte_count(dtype, sizes);
  if (offset > bytes_.size() || size > bytes_.size() - offset) {
    fail("its {} bytes at offset {} reach past the end of a file of {} bytes; was that cut short?",
         size, offset, bytes_.size());
  }
  const std::string_view stored = bytes_.substr(offset, size);
  const size_t alignment = std::clamp(dtype_bits(dtype) / 8, 1, 8);
  if (reinterpret_cast<uintptr_t>(stored.data()) % alignment == 0) {
    return Tensor::view(dtype, std::move(sizes), std::as_bytes(std::span(stored)), owner_);
  }
  const auto aligned = [dtype, sizes, stored, owner = owner_] {
    // In steps, so that the tensor is never in memory twice.
    constexpr size_t kStep = size_t{1} << 23;
    Tensor copy = Tensor::allocate(dtype, sizes);
    for (size_t start = 0; start < stored.size(); start += kStep) {
      const std::string_view part = stored.substr(start, kStep);
      part.copy(copy.mutable_data<char>() + start, part.size());
      drop_mapped_pages(std::as_bytes(std::span(part)));
    }
    return copy;
  };
  return Tensor::deferred(dtype, sizes, aligned, std::as_bytes(std::span(stored)));
}

Tensor tensor_from_bytes(DType dtype, Sizes sizes, std::string_view bytes) {
  if (dtype_bits(dtype) == 0) fail("a {} tensor cannot be stored as bytes", dtype_name(dtype));
  if (const size_t needed = byte_count(dtype, sizes); needed != bytes.size()) {
    fail("{}{} takes {} bytes, found {}", dtype_name(dtype), to_string(std::span(sizes)), needed,
         bytes.size());
  }
  Tensor tensor = Tensor::allocate(dtype, std::move(sizes));
  bytes.copy(tensor.mutable_data<char>(), bytes.size());
  return tensor;
}

Tensor string_tensor(Sizes sizes, std::span<const std::string_view> elements) {
  if (element_count(sizes) != std::ssize(elements)) {
    fail("shape {} needs {} values, found {}", to_string(std::span(sizes)), element_count(sizes),
         elements.size());
  }
  const auto bytes = std::make_shared<std::string>();
  for (const std::string_view element : elements) {
    const uint64_t length = element.size();
    bytes->append(reinterpret_cast<const char*>(&length), sizeof length).append(element);
  }
  return Tensor::view(DType::String, std::move(sizes), std::as_bytes(std::span(*bytes)), bytes);
}

std::vector<std::string_view> strings_of(const Tensor& tensor) {
  std::vector<std::string_view> elements;
  for (std::string_view rest = bytes_of(tensor); rest.size() >= sizeof(uint64_t);) {
    uint64_t length = 0;
    std::memcpy(&length, rest.data(), sizeof length);
    elements.push_back(rest.substr(sizeof length, length));
    rest.remove_prefix(sizeof length + elements.back().size());
  }
  return elements;
}

}  // namespace io
}  // namespace rw
