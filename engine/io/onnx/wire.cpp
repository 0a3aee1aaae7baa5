#include "engine/io/onnx/wire.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <array>
#include <climits>
#include <optional>

#include "engine/base/error.h"

namespace rw::io::wire {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

std::string tagged_varint(int number, WireType type, uint64_t value) {
  std::array<uint8_t, 16> bytes{};
  uint8_t* end = CodedOutputStream::WriteTagToArray(number << 3 | type, bytes.data());
  return {bytes.data(), CodedOutputStream::WriteVarint64ToArray(value, end)};
}

/// The first field of `rest`. Protobuf's streams end at 2 GiB, so one reads only the tag and size.
std::optional<Field> first_field(std::string_view rest) {
  CodedInputStream stream(reinterpret_cast<const uint8_t*>(rest.data()),
                          static_cast<int>(std::min<size_t>(rest.size(), INT_MAX)));
  const uint32_t tag = stream.ReadTag();
  Field field{.number = static_cast<int>(tag >> 3)};
  uint64_t size = 0;
  switch (tag & 7) {
    case kVarint: field.is_integer = stream.ReadVarint64(&field.integer); break;
    case kFixed64: size = 8; break;
    case kFixed32: size = 4; break;
    case kDelimited:
      if (!stream.ReadVarint64(&size)) return std::nullopt;
      field.is_delimited = true;
      break;
    default: break;
  }
  const size_t start = stream.CurrentPosition();
  const bool is_read = field.is_integer || field.is_delimited || size > 0;
  if (field.number == 0 || !is_read || size > rest.size() - start) return std::nullopt;
  if (field.is_delimited) field.payload = rest.substr(start, size);
  field.whole = rest.substr(0, start + size);
  return field;
}

}  // namespace

void for_each_field(std::string_view message, absl::FunctionRef<void(const Field&)> visit) {
  while (!message.empty()) {
    const std::optional<Field> field = first_field(message);
    if (!field) fail("this is not ONNX, or it is damaged or cut short");
    visit(*field);
    message.remove_prefix(field->whole.size());
  }
}

std::vector<std::string_view> payloads(std::string_view message, int number) {
  std::vector<std::string_view> found;
  for_each_field(message, [&](const Field& field) {
    if (field.number == number && field.is_delimited) found.push_back(field.payload);
  });
  return found;
}

std::string_view payload(std::string_view message, int number) {
  const std::vector<std::string_view> found = payloads(message, number);
  return found.empty() ? "" : found.back();
}

std::string header(int number, uint64_t size) { return tagged_varint(number, kDelimited, size); }

std::string delimited(int number, std::string_view payload) {
  return header(number, payload.size()).append(payload);
}

std::string integer(int number, uint64_t value) { return tagged_varint(number, kVarint, value); }

}  // namespace rw::io::wire
