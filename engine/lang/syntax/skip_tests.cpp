#include "engine/lang/syntax/skip_tests.h"

#include <algorithm>
#include <cctype>

namespace rw::lang {
namespace {

/// Cuts text into words, strings and single characters, and passes over spaces and comments.
class RoughScanner {
 public:
  explicit RoughScanner(std::string_view text) : rest_(text) {}

  /// Empty at the end.
  std::string_view next() {
    take(rest_.find_first_not_of(kSpaces));
    while (rest_.starts_with("//")) {
      take(rest_.find_first_of("\r\n"));
      take(rest_.find_first_not_of(kSpaces));
    }
    if (rest_.starts_with('"')) {
      size_t end = 1;
      while (end < rest_.size() && rest_[end] != '"') end += rest_[end] == '\\' ? 2 : 1;
      return take(end + 1);
    }
    const auto in_word = [](unsigned char letter) { return std::isalnum(letter) || letter == '_'; };
    return take(std::max<size_t>(std::ranges::find_if_not(rest_, in_word) - rest_.begin(), 1));
  }

  /// After the word `test`: where its block ends, or null if this is no whole test.
  const char* end_of_test() const {
    RoughScanner ahead = *this;
    if (!ahead.next().starts_with('"') || ahead.next() != "{") return nullptr;
    std::string_view piece = ahead.next();
    while (!piece.empty() && piece != "{" && piece != "}") piece = ahead.next();
    return piece == "}" ? piece.data() + 1 : nullptr;
  }

  void skip_to(const char* place) { take(place - rest_.data()); }

 private:
  static constexpr std::string_view kSpaces = " \t\r\n\f";

  std::string_view take(size_t count) {
    const std::string_view piece = rest_.substr(0, count);
    rest_.remove_prefix(piece.size());
    return piece;
  }

  std::string_view rest_;
};

void append_blank(std::string& text, std::string_view removed) {
  size_t column = 0;
  for (const char letter : removed) {
    if (letter == '\n' || letter == '\r') {
      text += letter;
      column = 0;
    } else {
      column += (letter & 0xc0) != 0x80;
    }
  }
  text.append(column, ' ');
}

}  // namespace

std::string without_tests(std::string_view text) {
  std::string result;
  const char* copied = text.data();
  RoughScanner scanner(text);
  for (std::string_view piece = scanner.next(); !piece.empty(); piece = scanner.next()) {
    const char* end = piece == "test" ? scanner.end_of_test() : nullptr;
    if (!end) continue;
    result.append(copied, piece.data());
    append_blank(result, {piece.data(), end});
    scanner.skip_to(copied = end);
  }
  return result.append(copied, text.data() + text.size());
}

}  // namespace rw::lang
