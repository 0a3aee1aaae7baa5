#include "engine/lang/source.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.h"

namespace rw::lang {
namespace {

bool starts_character(unsigned char byte) { return (byte & 0xc0) != 0x80; }

size_t character_count(std::string_view text) {
  return std::ranges::count_if(text, starts_character);
}

size_t line_start(std::string_view text, size_t offset) {
  return offset == 0 ? 0 : text.find_last_of("\r\n", offset - 1) + 1;
}

std::string displayed(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '\t', ' ');
  return printable(spaced);
}

}  // namespace

int Span::line() const {
  const std::string& all = source->text;
  int number = 1;
  for (size_t i = 0; i < begin; ++i)
    number += all[i] == '\n' || (all[i] == '\r' && all[i + 1] != '\n');
  return number;
}

std::string Span::location() const {
  const std::string_view all = source->text;
  const size_t start = line_start(all, begin);
  return fmt::format("{}:{}:{}", printable(source->name), line(),
                     1 + character_count(all.substr(start, begin - start)));
}

std::string Span::excerpt() const {
  constexpr size_t kContext = 100;
  const std::string_view all = source->text;
  size_t start = std::max(line_start(all, begin), begin - std::min<size_t>(begin, kContext));
  size_t stop = std::min({all.find_first_of("\r\n", begin), all.size(), begin + kContext});
  while (start < begin && !starts_character(all[start])) ++start;
  while (stop < all.size() && !starts_character(all[stop])) ++stop;
  const size_t indent = character_count(displayed(all.substr(start, begin - start)));
  const size_t width = character_count(all.substr(begin, std::min<size_t>(end, stop) - begin));
  return fmt::format("{:>5} | {}\n      | {}{}", line(), displayed(all.substr(start, stop - start)),
                     std::string(indent, ' '), std::string(std::max<size_t>(width, 1), '^'));
}

}  // namespace rw::lang
