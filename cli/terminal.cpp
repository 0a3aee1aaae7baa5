#include "cli/terminal.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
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

/// The `errno` of the first write to standard output that failed. The command still does its work.
int output_error = 0;

void note_outcome(std::FILE* stream, bool succeeded) {
  if (!succeeded && stream == stdout && output_error == 0) output_error = errno;
}

void write_to(std::FILE* stream, std::string_view text) {
  if (text.empty()) return;
  std::fwrite(text.data(), 1, text.size(), stream);
  note_outcome(stream, std::ferror(stream) == 0);
}

void flush_output() { note_outcome(stdout, std::fflush(stdout) == 0); }

void print_to(std::FILE* stream, std::string_view text) {
  if (!wants_colour(stream)) return write_to(stream, text);
  for (size_t end; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1))
    write_to(stream, highlighted(text.substr(0, end)) + "\n");
  write_to(stream, highlighted(text));
}

}  // namespace

void print_result(std::string_view text) { print_to(stdout, text); }

void print_plain(std::string_view text) { write_to(stdout, text); }

void print_message(std::string_view text) {
  flush_output();
  print_to(stderr, text);
  write_to(stderr, "\n");
}

bool finish_output() {
  flush_output();
  // A reader such as `head` stops on purpose, and needs no message.
  if (output_error != 0 && output_error != EPIPE) {
    print_message(
        fmt::format("error: cannot write to standard output: {}", std::strerror(output_error)));
  }
  return output_error == 0;
}

}  // namespace rw::cli
