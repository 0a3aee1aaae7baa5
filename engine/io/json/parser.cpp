// Turns JSON text into a document, through nlohmann's SAX parser.

#include <bit>
#include <memory_resource>
#include <nlohmann/json.hpp>

#include "engine/base/huge_pages.h"
#include "engine/base/text.h"
#include "engine/base/text_file.h"
#include "engine/io/json/document.h"

namespace rw::io {
namespace {

/// An iterator over the text that lets us see how far the parser has read.
struct SharedCursor {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  const char** place;

  const char& operator*() const { return **place; }
  SharedCursor& operator++() {
    ++*place;
    return *this;
  }
  bool operator==(const SharedCursor& other) const { return *place == *other.place; }
};

/// Turns nlohmann's SAX events into tokens.
class Tokenizer {
 public:
  using Kind = JsonToken::Kind;

  /// Stops early, without a problem, once there are `most_tokens`.
  Tokenizer(std::string_view text, size_t most_tokens) : text_(text), most_tokens_(most_tokens) {
    constexpr size_t kUsualBytesPerToken = 6;
    tokens_.reserve(std::min(text.size() / kUsualBytesPerToken, most_tokens));
    prefer_huge_pages(tokens_.data(), tokens_.capacity() * sizeof(JsonToken));
    const char* end = text.data() + text.size();
    nlohmann::json::sax_parse(SharedCursor{&place_}, SharedCursor{&end}, this,
                              nlohmann::json::input_format_t::json, true, true);
  }

  const JsonToken* first() const { return tokens_.data(); }
  const std::string& problem() const { return problem_; }
  /// "line:column" of the last character that was read.
  std::string place() const {
    std::string_view read = text_.substr(0, place_ - text_.data());
    if (!read.empty()) read.remove_suffix(1);
    return fmt::format("{}:{}", 1 + std::ranges::count(read, '\n'), read.size() - read.rfind('\n'));
  }

  bool null() { return add(Kind::Null, 0); }
  bool boolean(bool value) { return add(Kind::Bool, value); }
  bool number_integer(int64_t value) { return add(Kind::Integer, value); }
  bool number_unsigned(uint64_t value) {
    return add(value > INT64_MAX ? Kind::Unsigned : Kind::Integer, value);
  }
  bool number_float(double value, const std::string&) {
    return add(Kind::Float, std::bit_cast<uint64_t>(value));
  }
  bool string(const std::string& value) {
    void* copy = strings_.allocate(value.size() + 1, 1);
    std::memcpy(copy, value.data(), value.size());
    return add(Kind::String, reinterpret_cast<uintptr_t>(copy), value.size());
  }
  bool key(const std::string& value) { return string(value); }
  static bool binary(const nlohmann::json::binary_t&) { return false; }
  bool start_object(size_t) { return open(Kind::Object); }
  bool start_array(size_t) { return open(Kind::Array); }
  bool end_object() {
    tokens_[open_.back()].size /= 2;
    return end_array();
  }
  bool end_array() {
    tokens_[open_.back()].payload = tokens_.size() - open_.back() - 1;
    open_.pop_back();
    return true;
  }
  bool parse_error(size_t, const std::string&, const nlohmann::json::exception& error) {
    constexpr size_t kLongestMessage = 200;
    std::string_view message = error.what();
    const size_t dash = message.find(" - ");
    message.remove_prefix(dash != std::string_view::npos ? dash + 3 : message.find("] ") + 2);
    problem_ = "this is not valid JSON: " + printable(message.substr(0, kLongestMessage));
    return false;
  }

 private:
  bool add(Kind kind, uint64_t payload, size_t size = 0) {
    if (!open_.empty()) ++tokens_[open_.back()].size;
    tokens_.push_back({payload, static_cast<uint32_t>(size), kind});
    return tokens_.size() < most_tokens_;
  }

  bool open(Kind kind) {
    if (open_.size() == kMaxJsonDepth) {
      problem_ = fmt::format("lists and objects nest deeper than the limit of {}", kMaxJsonDepth);
      return false;
    }
    const bool go_on = add(kind, 0);
    open_.push_back(tokens_.size() - 1);
    return go_on;
  }

  std::string_view text_;
  const char* place_ = text_.data();
  size_t most_tokens_;
  std::vector<JsonToken> tokens_;
  std::vector<size_t> open_;
  std::pmr::monotonic_buffer_resource strings_;
  std::string problem_;
};

/// The length of the string or comment that `rest` starts with, else 0.
size_t quoted_length(std::string_view rest) {
  if (rest.starts_with("//")) return std::min(rest.find('\n'), rest.size());
  if (rest.starts_with("/*")) return std::min(rest.find("*/", 2), rest.size() - 2) + 2;
  if (!rest.starts_with('"')) return 0;
  size_t end = 1;
  while (end < rest.size() && rest[end] != '"') end += rest[end] == '\\' ? 2 : 1;
  return std::min(end + 1, rest.size());
}

/// The text with trailing commas blanked, and with the words of Python's json module in quotes.
std::string made_strict(std::string_view rest) {
  std::string strict;
  size_t comma = std::string::npos;  // if it was the last thing seen
  char before = '[';
  while (!rest.empty()) {
    size_t length = std::max<size_t>(quoted_length(rest), 1);
    const char first = rest[0];
    bool bare = false;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!rest.starts_with(word)) continue;
      length = word.size();
      bare = true;
    }
    if ((first == ']' || first == '}') && comma != std::string::npos) strict[comma] = ' ';
    if (std::string_view("/ \t\r\n").find(first) == std::string_view::npos) {
      comma = first == ',' && before != '[' && before != '{' ? strict.size() : std::string::npos;
      before = first;
    }
    strict.append(bare, '"').append(rest.substr(0, length)).append(bare, '"');
    rest.remove_prefix(length);
  }
  return strict;
}

}  // namespace

void read_json(std::string_view bytes, const std::string& name,
               absl::FunctionRef<void(Json)> read) {
  if (bytes.size() > kMaxJsonBytes) fail("{}: a JSON file has at most 4 GiB", name);
  std::string changed;
  std::string_view text = bytes;
  if (needs_decoding(bytes)) text = changed = decode_text(bytes, name);
  std::optional<Tokenizer> document(std::in_place, text, SIZE_MAX);
  if (!document->problem().empty()) {
    document.reset();
    text = changed = made_strict(decode_text(text, name));
    document.emplace(text, SIZE_MAX);
  }
  if (!document->problem().empty()) fail("{}:{}: {}", name, document->place(), document->problem());
  try {
    read(Json(document->first()));
  } catch (const JsonError& problem) {
    const size_t count = problem.token - document->first() + 1;
    document.emplace(text, count);
    fail("{}:{}: {}", name, document->place(), problem.what());
  }
}

}  // namespace rw::io
