#pragma once

#include <string>
#include <string_view>

#include "engine/io/json/document.h"

/// Scalars as JSON text. Each function appends to `out`.
namespace rw::io {

bool is_utf8(std::string_view text);

/// In quotes. Bytes that are not UTF-8 are taken for Latin-1.
void put_name(std::string& out, std::string_view name);
/// A string, or {"bytes": base64} for what is not UTF-8.
void put_text(std::string& out, std::string_view text);
/// What `put_text` wrote.
std::string read_text(Json json);

/// The shortest text that reads back the same, and never that of an integer.
/// What is not finite becomes "inf", "-inf" or "nan".
void put_number(std::string& out, double number);
void put_number(std::string& out, float number);

/// Writes the members of an object or the items of a list, with commas between them.
class JsonList {
 public:
  /// With an `indent` each gets a line of its own, indented by that many spaces.
  JsonList(std::string& out, char bracket, int indent = 0)
      : out_(out), bracket_(bracket), indent_(indent) {
    out += bracket;
  }

  /// Starts an item or a member, and gives the text to append its value to.
  std::string& item();
  std::string& key(std::string_view name);
  bool empty() const { return empty_; }
  void close();

 private:
  std::string& out_;
  char bracket_;
  int indent_;
  bool empty_ = true;
};

/// A list on one line, with `put(out, item)` for each item.
template <class Range, class Put>
void put_list(std::string& out, const Range& items, Put put) {
  JsonList list(out, '[');
  for (const auto& item : items) put(list.item(), item);
  list.close();
}

inline void put_integer(std::string& out, int64_t integer) { out += std::to_string(integer); }

}  // namespace rw::io
