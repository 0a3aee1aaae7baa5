#pragma once

// Wording messages: lists, counts, suggestions and safe quotation.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rw {

/// The items, each spelled by `spell`, with `separator` between them.
template <class Range, class Spell>
std::string join(const Range& items, std::string_view separator, Spell spell) {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    if (!first) text += separator;
    text += spell(item);
    first = false;
  }
  return text;
}

std::string join(const std::vector<std::string>& items, std::string_view separator);
/// "A, B and 3 more", for the first few of `count` names.
std::string list_some(const std::vector<std::string>& names, int64_t count);

/// The candidate nearest to `name`, or "" if none is near.
std::string nearest_name(std::string_view name, const std::vector<std::string>& candidates);
/// "; did you mean 'x'?", or "" for no name.
std::string did_you_mean(std::string_view name);
inline std::string suggestion(std::string_view name, const std::vector<std::string>& candidates) {
  return did_you_mean(nearest_name(name, candidates));
}

/// `text` with control characters escaped, so that a name from a model cannot drive a terminal.
std::string printable(std::string_view text);

/// "1 node", "2 nodes".
std::string counted(int64_t count, std::string_view noun);

/// A hash that is the same on every machine and in every release (FNV-1a).
uint64_t stable_hash(std::string_view bytes);

}  // namespace rw
