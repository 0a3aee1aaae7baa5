#pragma once

#include <string_view>

// Verdicts and messages, which are coloured on a terminal unless NO_COLOR is set.
namespace rw::cli {

void print_result(std::string_view text);
/// To standard error, after what was printed before, and with a line end.
void print_message(std::string_view text);

}  // namespace rw::cli
