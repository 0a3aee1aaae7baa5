#pragma once

// Rule text, and places in it.

#include <cstdint>
#include <string>
#include <string_view>

namespace rw::lang {

/// The text of one `.rw` file, in UTF-8.
struct Source {
  std::string name, text;
};

/// A range of bytes in a source.
struct Span {
  const Source* source = nullptr;
  uint32_t begin = 0, end = 0;

  std::string_view text() const {
    return std::string_view(source->text).substr(begin, end - begin);
  }
  int line() const;
  /// "file:line:column".
  std::string location() const;
  /// The first source line, and below it carets under the span.
  std::string excerpt() const;
};

}  // namespace rw::lang
