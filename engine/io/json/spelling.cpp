#include "engine/io/json/spelling.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "engine/io/shared/base64.h"

namespace rw::io {
namespace {

/// Of the well-formed UTF-8 sequence that `text` starts with, else 0.
size_t sequence_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7f >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  constexpr std::array<uint32_t, 5> kLeast{0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code < kLeast[length] || code > 0x10ffff || surrogate ? 0 : length;
}

template <class Number>
std::string shortest(Number number) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr};
}

void put_digits(std::string& out, const std::string& digits) {
  out += digits;
  if (digits.find_first_of(".e") == std::string::npos) out += ".0";
}

}  // namespace

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const size_t length = sequence_length(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

void put_name(std::string& out, std::string_view name) {
  out += '"';
  while (!name.empty()) {
    const auto is_plain = [](char letter) {
      return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
    };
    const size_t plain = std::ranges::find_if_not(name, is_plain) - name.begin();
    const size_t length = plain > 0 ? plain : sequence_length(name);
    if (plain > 0 || length > 1) {
      out += name.substr(0, length);
    } else if (name[0] == '"' || name[0] == '\\') {
      out += {'\\', name[0]};
    } else {
      out +=
          name[0] == '\n' ? "\\n" : fmt::format("\\u{:04x}", static_cast<unsigned char>(name[0]));
    }
    name.remove_prefix(std::max<size_t>(length, 1));
  }
  out += '"';
}

void put_text(std::string& out, std::string_view text) {
  if (is_utf8(text)) return put_name(out, text);
  out += fmt::format(R"({{"bytes": "{}"}})", to_base64(text));
}

std::string read_text(Json json) {
  return json.is_object() ? from_base64(json.at("bytes").text()) : std::string(json.text());
}

void put_number(std::string& out, double number) {
  if (std::isfinite(number)) return put_digits(out, shortest(number));
  out += std::isnan(number) ? "\"nan\"" : number > 0 ? "\"inf\"" : "\"-inf\"";
}

void put_number(std::string& out, float number) {
  // Readers parse a double and round again, which for a few floats gives the neighbour.
  const std::string digits = shortest(number);
  double parsed = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), parsed);
  if (std::isfinite(number) && static_cast<float>(parsed) == number) return put_digits(out, digits);
  put_number(out, static_cast<double>(number));
}

std::string& JsonList::item() {
  if (!empty_) out_ += indent_ ? "," : ", ";
  if (indent_) out_.append(1, '\n').append(indent_, ' ');
  empty_ = false;
  return out_;
}

std::string& JsonList::key(std::string_view name) {
  put_name(item(), name);
  return out_ += ": ";
}

void JsonList::close() {
  if (indent_ && !empty_) out_.append(1, '\n').append(indent_ - 2, ' ');
  out_ += bracket_ == '[' ? ']' : '}';
}

}  // namespace rw::io
