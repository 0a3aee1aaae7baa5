#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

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
  /// "file:line:column: label: message" and the excerpt.
  std::string report(std::string_view label, std::string_view message) const;
};

/// Collects errors, so that one run shows several.
class Diagnostics {
 public:
  void error(Span span, std::string_view message) {
    add(is_full() ? "" : span.report("error", message));
  }
  /// An error that also points at an earlier place.
  void error(Span span, std::string_view message, Span related, std::string_view note);
  void add(std::string report);
  size_t count() const { return count_; }
  /// Further errors are only counted.
  bool is_full() const { return reports_.size() >= 20; }
  /// Throws one Error with all of them, if there are any.
  void raise() const;

 private:
  std::vector<std::string> reports_;
  size_t count_ = 0;
};

}  // namespace rw::lang
