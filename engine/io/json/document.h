#pragma once

// Parsed JSON, whose errors say where they are.

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/error.h"

namespace rw::io {

constexpr size_t kMaxJsonDepth = 256;
constexpr size_t kMaxJsonBytes = UINT32_MAX;

/// A document is a flat list of these, in the order of the text. An object's members are each a
/// key and a value. That takes a fraction of the time and memory of a tree.
struct JsonToken {
  enum class Kind : uint8_t { Null, Bool, Integer, Unsigned, Float, String, Array, Object };

  /// A number's bits; a string's address; or how many tokens lie inside a container.
  uint64_t payload;
  uint32_t size;  ///< Of a string, an array or an object.
  Kind kind;
};

/// One value of a JsonDocument. Asking it for another kind than it has throws a JsonError.
class Json {
 public:
  using Kind = JsonToken::Kind;
  struct Member;
  template <class Item>
  class Range;

  explicit Json(const JsonToken* token) : token_(token) {}

  Kind kind() const { return token_->kind; }
  bool is_null() const { return kind() == Kind::Null; }
  bool is_string() const { return kind() == Kind::String; }
  bool is_array() const { return kind() == Kind::Array; }
  bool is_object() const { return kind() == Kind::Object; }
  /// Of an array or an object.
  size_t size() const { return token_->size; }

  /// Also takes true, false, and a float that is whole.
  int64_t integer() const;
  uint64_t unsigned_integer() const;
  /// Also takes "inf", "-inf" and "nan".
  double number() const;
  std::string_view text() const;
  Range<Json> items() const;
  Range<Member> members() const;
  /// A member that is null counts as absent.
  std::optional<Json> find(std::string_view key) const;
  Json at(std::string_view key) const;
  /// Throws on a repeated key, and on one in neither list that does not start with '_' or '$'.
  void allow_keys(std::initializer_list<std::string_view> keys,
                  std::span<const std::string_view> more = {}) const;

  /// Throws "expected `what`, found ...".
  [[noreturn]] void expected(std::string_view what) const;
  [[noreturn]] void reject(const std::string& message) const;
  /// Runs `work`. An Error from it gets `subject()` before it, and this place if it has none.
  void within(absl::FunctionRef<std::string()> subject, absl::FunctionRef<void()> work) const;

 private:
  Json next() const { return Json(token_ + 1 + (kind() >= Kind::Array ? token_->payload : 0)); }

  const JsonToken* token_;
};

struct Json::Member {
  std::string_view key;
  Json value;
};

/// Is its own iterator.
template <class Item>
class Json::Range {
 public:
  Range(Json first, Json end) : place_(first), end_(end) {}

  Range begin() const { return *this; }
  Range end() const { return {end_, end_}; }
  bool operator==(const Range& other) const { return place_.token_ == other.place_.token_; }
  void operator++() { place_ = kIsMember ? place_.next().next() : place_.next(); }
  Item operator*() const {
    if constexpr (kIsMember) {
      return {place_.text(), place_.next()};
    } else {
      return place_;
    }
  }

 private:
  static constexpr bool kIsMember = std::is_same_v<Item, Member>;
  Json place_, end_;
};

/// Parses `bytes` and hands the root to `read`, which may keep no view into it. Besides strict
/// JSON it takes a byte order mark, UTF-16, comments, trailing commas, and Python's NaN and
/// Infinity. Errors about a value come out as "name:line:column: message".
void read_json(std::string_view bytes, const std::string& name, absl::FunctionRef<void(Json)> read);

/// An Error about a value, whose line is not looked up until it leaves `read_json`.
class JsonError : public Error {
 public:
  JsonError(const JsonToken* token, const std::string& message) : Error(message), token(token) {}
  const JsonToken* token;
};

}  // namespace rw::io
