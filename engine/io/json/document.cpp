#include "engine/io/json/document.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/base/text.h"

namespace rw::io {

int64_t Json::integer() const {
  if (kind() == Kind::Integer || kind() == Kind::Bool) return static_cast<int64_t>(token_->payload);
  constexpr double kLargestExact = 0x1p53;
  if (kind() == Kind::Float) {
    const double value = number();
    if (std::abs(value) <= kLargestExact && value == std::floor(value)) {
      return static_cast<int64_t>(value);
    }
  }
  expected(kind() == Kind::Unsigned ? "an integer below 2^63" : "an integer");
}

uint64_t Json::unsigned_integer() const {
  if (kind() == Kind::Unsigned) return token_->payload;
  if (integer() < 0) expected("an integer that is not negative");
  return integer();
}

double Json::number() const {
  if (kind() == Kind::Float) return std::bit_cast<double>(token_->payload);
  if (kind() == Kind::Integer) return static_cast<double>(integer());
  if (kind() == Kind::Unsigned) return static_cast<double>(token_->payload);
  const std::string_view word = is_string() ? text() : "";
  if (word == "inf" || word == "Infinity") return INFINITY;
  if (word == "-inf" || word == "-Infinity") return -INFINITY;
  if (word == "nan" || word == "NaN") return NAN;
  expected(R"(a number, "inf", "-inf" or "nan")");
}

std::string_view Json::text() const {
  if (!is_string()) expected("a string");
  return {reinterpret_cast<const char*>(token_->payload), token_->size};
}

Json::Range<Json> Json::items() const {
  if (!is_array()) expected("a list");
  return {Json(token_ + 1), next()};
}

Json::Range<Json::Member> Json::members() const {
  if (!is_object()) expected("an object");
  return {Json(token_ + 1), next()};
}

std::optional<Json> Json::find(std::string_view key) const {
  for (const Member member : members()) {
    if (member.key == key && !member.value.is_null()) return member.value;
  }
  return std::nullopt;
}

Json Json::at(std::string_view key) const {
  const std::optional<Json> found = find(key);
  if (!found) reject(fmt::format("\"{}\" is missing", key));
  return *found;
}

void Json::allow_keys(std::initializer_list<std::string_view> keys,
                      std::span<const std::string_view> more) const {
  uint64_t seen = 0;
  for (const auto [key, value] : members()) {
    size_t index = std::ranges::find(keys, key) - keys.begin();
    if (index == keys.size()) index += std::ranges::find(more, key) - more.begin();
    const Json place(value.token_ - 1);
    if (index < keys.size() + more.size()) {
      if (seen >> index & 1) place.reject(fmt::format("\"{}\" is given twice", key));
      seen |= uint64_t{1} << index;
    } else if (!key.starts_with('_') && !key.starts_with('$')) {
      std::vector<std::string> known(keys.begin(), keys.end());
      known.insert(known.end(), more.begin(), more.end());
      const std::string near = suggestion(key, known);
      place.reject(fmt::format("the key \"{}\" is unknown{}", printable(key),
                               near.empty() ? "; expected one of " + join(known, ", ") : near));
    }
  }
}

void Json::expected(std::string_view what) const {
  constexpr size_t kLongestQuote = 60;
  std::string found;
  switch (kind()) {
    case Kind::Null: found = "null"; break;
    case Kind::Bool: found = integer() ? "true" : "false"; break;
    case Kind::Integer: found = std::to_string(integer()); break;
    case Kind::Unsigned: found = std::to_string(token_->payload); break;
    case Kind::Float: found = fmt::format("{}", number()); break;
    case Kind::String: found = '"' + printable(text().substr(0, kLongestQuote)) + '"'; break;
    case Kind::Array: found = "a list"; break;
    case Kind::Object: found = "an object"; break;
  }
  reject(fmt::format("expected {}, found {}", what, found));
}

void Json::reject(const std::string& message) const { throw JsonError(token_, message); }

void Json::within(absl::FunctionRef<std::string()> subject, absl::FunctionRef<void()> work) const {
  try {
    work();
  } catch (const JsonError& problem) {
    throw JsonError(problem.token, subject() + ": " + problem.what());
  } catch (const Error& problem) {
    reject(subject() + ": " + problem.what());
  }
}

}  // namespace rw::io
