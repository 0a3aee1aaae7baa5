#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

/// Protobuf messages as bytes: for fields newer than our schema, and for weights that must not be
/// copied.
namespace rw::io::wire {

struct Field {
  int number = 0;
  bool is_delimited = false, is_integer = false;
  uint64_t integer = 0;
  std::string_view payload;  ///< Of a string or a message.
  std::string_view whole;    ///< With its tag.
};

/// Throws if the message is damaged.
void for_each_field(std::string_view message, absl::FunctionRef<void(const Field&)> visit);
/// Of each string or message with this number.
std::vector<std::string_view> payloads(std::string_view message, int number);
/// Of the last one, or empty.
std::string_view payload(std::string_view message, int number);

/// The tag and length that go before a payload of `size` bytes.
std::string header(int number, uint64_t size);
std::string delimited(int number, std::string_view payload);
std::string integer(int number, uint64_t value);

}  // namespace rw::io::wire
