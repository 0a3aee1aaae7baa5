#include "engine/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>

namespace rw {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [](unsigned char x, unsigned char y) {
    return std::tolower(x) == std::tolower(y);
  };
  std::vector<size_t> older(b.size() + 1), old(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + !same(a[i - 1], b[j - 1])});
      const bool swapped = i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]);
      if (swapped) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  return join(items, separator, [](const std::string& item) { return item; });
}

std::string list_some(const std::vector<std::string>& names, int64_t count) {
  const int64_t more = count - std::ssize(names);
  return join(names, ", ") + (more > 0 ? fmt::format(" and {} more", more) : "");
}

std::string nearest_name(std::string_view name, const std::vector<std::string>& candidates) {
  constexpr size_t kLongestName = 256;
  if (name.size() > kLongestName) return "";
  const std::string* best = nullptr;
  size_t limit = std::min(name.size(), name.size() / 3 + 2);
  for (const std::string& candidate : candidates) {
    if (candidate == name || candidate.size() > kLongestName) continue;
    const size_t distance = edit_distance(name, candidate);
    if (distance < limit) {
      limit = distance;
      best = &candidate;
    }
  }
  return best ? *best : "";
}

std::string did_you_mean(std::string_view name) {
  return name.empty() ? "" : fmt::format("; did you mean '{}'?", printable(name));
}

std::string printable(std::string_view text) {
  std::string safe;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto at = [&](size_t place) -> unsigned {
      return place < text.size() ? static_cast<unsigned char>(text[place]) : 0;
    };
    const unsigned byte = at(i), next = at(i + 1), last = at(i + 2);
    const bool turns_direction = byte == 0xe2 && ((next == 0x80 && last >= 0xaa && last <= 0xae) ||
                                                  (next == 0x81 && last >= 0xa6 && last <= 0xa9));
    if (byte == 0xc2 && next >= 0x80 && next < 0xa0) {  // a C1 control in UTF-8
      safe += fmt::format("\\u{:04x}", next);
      ++i;
    } else if (turns_direction) {
      safe += fmt::format("\\u{:04x}", 0x2000 | (next & 0x3f) << 6 | (last & 0x3f));
      i += 2;
    } else if (byte < 0x20 || byte == 0x7f) {
      safe += fmt::format("\\x{:02x}", byte);
    } else {
      safe += text[i];
    }
  }
  return safe;
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

uint64_t stable_hash(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

}  // namespace rw
