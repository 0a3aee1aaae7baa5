#include "engine/io/onnx/wire.h"

#include <google/protobuf/io/coded_stream.h>

#include <array>
#include <climits>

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

bool read_field(CodedInputStream& stream, std::string_view message, Field& field) {
  const uint32_t tag = stream.ReadTag();
  field.number = static_cast<int>(tag >> 3);
  if (field.number == 0) return false;
  switch (tag & 7) {
    case kVarint: field.is_integer = true; return stream.ReadVarint64(&field.integer);
    case kFixed64: return stream.Skip(8);
    case kFixed32: return stream.Skip(4);
    case kDelimited: {
      int size = 0;
      if (!stream.ReadVarintSizeAsInt(&size)) return false;
      field.is_delimited = true;
      field.payload = message.substr(stream.CurrentPosition(), size);
      return stream.Skip(size);
    }
    default: return false;
  }
}

}  // namespace

void for_each_field(std::string_view message, absl::FunctionRef<void(const Field&)> visit) {
  if (message.size() > INT_MAX) fail("an ONNX file holds at most 2 GiB, besides external data");
  CodedInputStream stream(reinterpret_cast<const uint8_t*>(message.data()),
                          static_cast<int>(message.size()));
  for (size_t start = 0; start < message.size(); start = stream.CurrentPosition()) {
    Field field;
    if (!read_field(stream, message, field))
      fail("this is not ONNX, or it is damaged or cut short");
    field.whole = message.substr(start, stream.CurrentPosition() - start);
    visit(field);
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
