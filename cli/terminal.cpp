#include "cli/terminal.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

namespace rw::cli {
namespace {

constexpr std::string_view kRed = "1;31", kGreen = "32", kYellow = "1;33", kCyan = "36";

struct Highlight {
  std::string_view text, colour;
};

/// Each starts a line, or follows a place in a file.
constexpr Highlight kLabels[]{{"error:", kRed},
                              {"failed:", kRed},
                              {"warning:", kYellow},
                              {"notice:", kYellow},
                              {"note:", kCyan}};
constexpr Highlight kVerdicts[]{{"ok ", kGreen},
                                {"verified:", kGreen},
                                {"FAIL ", kRed},
                                {"UNSOUND ", kRed},
                                {"UNVERIFIED ", kYellow}};

bool wants_colour(std::FILE* stream) {
  const auto setting = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string_view(value ? value : "");
  };
  return isatty(fileno(stream)) && setting("NO_COLOR").empty() && setting("TERM") != "dumb";
}

std::string painted(std::string_view line, size_t start, size_t length, std::string_view colour) {
  return fmt::format("{}\x1b[{}m{}\x1b[0m{}", line.substr(0, start), colour,
                     line.substr(start, length), line.substr(start + length));
}

std::string highlighted(std::string_view line) {
  if (line.starts_with("+ ")) return painted(line, 0, line.size(), kGreen);
  if (line.starts_with("- ")) return painted(line, 0, line.size(), kRed);
  if (line.ends_with('^') && line.find_first_not_of(" |^") == std::string_view::npos)
    return painted(line, line.find('^'), line.size() - line.find('^'), kGreen);
  for (const auto& [verdict, colour] : kVerdicts) {
    if (line.starts_with(verdict)) return painted(line, 0, verdict.size(), colour);
  }
  const size_t place_end = line.find(": ");
  for (const auto& [label, colour] : kLabels) {
    if (line.starts_with(label)) return painted(line, 0, label.size(), colour);
    if (place_end != std::string_view::npos && line.substr(place_end + 2).starts_with(label))
      return painted(line, place_end + 2, label.size(), colour);
  }
  return std::string(line);
}

void print_to(std::FILE* stream, std::string_view text) {
  if (!wants_colour(stream)) return fmt::print(stream, "{}", text);
  for (size_t end; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1))
    fmt::print(stream, "{}\n", highlighted(text.substr(0, end)));
  fmt::print(stream, "{}", highlighted(text));
}

}  // namespace

void print_result(std::string_view text) { print_to(stdout, text); }

void print_message(std::string_view text) {
  std::fflush(stdout);
  print_to(stderr, text);
  std::fputc('\n', stderr);
}

}  // namespace rw::cli
