// Reads and writes safetensors files.

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "engine/base/text.h"
#include "engine/io/files/weight_files.h"
#include "engine/io/json/tensor.h"
#include "engine/io/shared/formats.h"

namespace rw::io {
namespace {

constexpr size_t kSafetensorsAlignment = 64;

using SafetensorsType = std::pair<DType, std::string_view>;
constexpr std::array<SafetensorsType, 20> kSafetensorsTypes{{
    {DType::F32, "F32"},
    {DType::F64, "F64"},
    {DType::F16, "F16"},
    {DType::BF16, "BF16"},
    {DType::I8, "I8"},
    {DType::I16, "I16"},
    {DType::I32, "I32"},
    {DType::I64, "I64"},
    {DType::U8, "U8"},
    {DType::U16, "U16"},
    {DType::U32, "U32"},
    {DType::U64, "U64"},
    {DType::Bool, "BOOL"},
    {DType::C64, "C64"},
    {DType::F8E4M3FN, "F8_E4M3"},
    {DType::F8E5M2, "F8_E5M2"},
    {DType::F8E8M0, "F8_E8M0"},
    {DType::F8E4M3FNUZ, "F8_E4M3FNUZ"},
    {DType::F8E5M2FNUZ, "F8_E5M2FNUZ"},
    {DType::F4E2M1, "F4"},
}};

/// Empty if the format lacks the type.
std::string_view safetensors_name(DType dtype) {
  const auto* found = std::ranges::find(kSafetensorsTypes, dtype, &SafetensorsType::first);
  return found == kSafetensorsTypes.end() ? "" : found->second;
}

/// The format has no half bytes.
bool is_safetensor(const Tensor& tensor) {
  return !safetensors_name(tensor.dtype()).empty() &&
         tensor.count() * dtype_bits(tensor.dtype()) % 8 == 0;
}

/// No tensor if its type is unknown.
Tensor read_safetensor(Json entry, const MappedFile& file, uint64_t data_start) {
  const auto* type =
      std::ranges::find(kSafetensorsTypes, entry.at("dtype").text(), &SafetensorsType::second);
  if (type == kSafetensorsTypes.end()) return {};
  Sizes sizes = read_sizes(entry.at("shape"));
  const Sizes range = read_sizes(entry.at("data_offsets"));
  const size_t size = byte_count(type->first, sizes);
  if (range.size() != 2 || range[0] < 0 || range[1] < range[0] ||
      static_cast<size_t>(range[1] - range[0]) != size) {
    fail("it takes {} bytes, but has the offsets {}", size, to_string(std::span(range)));
  }
  return file.tensor_at(data_start + range[0], type->first, std::move(sizes));
}

}  // namespace

NamedTensors read_safetensors(const MappedFile& file, UnreadTensors* unread) {
  const std::string_view bytes = file.bytes();
  uint64_t header_size = 0;
  if (bytes.size() > sizeof header_size)
    std::memcpy(&header_size, bytes.data(), sizeof header_size);
  if (header_size == 0 || header_size > bytes.size() - sizeof header_size) {
    fail("this is not a safetensors file, or it is cut short");
  }
  NamedTensors tensors;
  read_json(bytes.substr(sizeof header_size, header_size), "header", [&](Json header) {
    for (const Json::Member member : header.members()) {
      if (member.key == "__metadata__") continue;
      const std::string name(member.key);
      const auto read = [&] {
        Tensor tensor = read_safetensor(member.value, file, sizeof header_size + header_size);
        if (tensor) return tensors.push_back({name, std::move(tensor)});
        if (unread) unread->emplace(name, member.value.at("dtype").text());
      };
      member.value.within([&] { return fmt::format("tensor '{}'", printable(name)); }, read);
    }
  });
  return tensors;
}

Tensor as_safetensor(const Tensor& tensor) {
  if (is_safetensor(tensor)) return tensor;
  const Sizes flat{static_cast<int64_t>(tensor.byte_size())};
  return Tensor::deferred(DType::U8, flat, [tensor, flat] {
    const auto ready = std::make_shared<Tensor>(tensor.resolved());
    return Tensor::view(DType::U8, flat, {ready->bytes(), ready->byte_size()}, ready);
  });
}

void write_safetensors(const NamedTensors& tensors,
                       absl::FunctionRef<void(std::string_view)> write) {
  // The format allows no padding, so the tensors that would spoil the alignment come last.
  std::vector<const NamedTensor*> order;
  for (const NamedTensor& named : tensors) order.push_back(&named);
  std::ranges::stable_sort(order, std::greater<>(), [](const NamedTensor* named) {
    return std::countr_zero(named->tensor.byte_size() | kSafetensorsAlignment);
  });
  std::vector<int64_t> offsets(tensors.size());
  int64_t offset = 0;
  for (const NamedTensor* named : order) {
    offsets[named - tensors.data()] = offset;
    offset += static_cast<int64_t>(named->tensor.byte_size());
  }

  std::string header(sizeof(uint64_t), '\0');
  JsonList entries(header, '{');
  for (size_t i = 0; i < tensors.size(); ++i) {
    const auto& [name, tensor] = tensors[i];
    if (!is_safetensor(tensor)) {
      fail("'{}' is {}, which safetensors lacks; use .json", printable(name),
           to_string(type_of(tensor)));
    }
    JsonList entry(entries.key(name), '{');
    put_name(entry.key("dtype"), safetensors_name(tensor.dtype()));
    put_list(entry.key("shape"), tensor.sizes(), put_integer);
    const int64_t end = offsets[i] + static_cast<int64_t>(tensor.byte_size());
    put_list(entry.key("data_offsets"), std::array{offsets[i], end}, put_integer);
    entry.close();
  }
  entries.close();
  header.append(-header.size() % kSafetensorsAlignment, ' ');
  const uint64_t header_size = header.size() - sizeof header_size;
  std::memcpy(header.data(), &header_size, sizeof header_size);
  write(header);
  Progress progress("writing weights", offset);
  for (const NamedTensor* named : order) stream_tensor(named->tensor, progress, write);
}

}  // namespace rw::io
