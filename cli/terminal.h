#pragma once

#include <string_view>

// All that the program prints. Verdicts and messages are coloured on a terminal unless NO_COLOR is
// set.
namespace rw::cli {

void print_result(std::string_view text);
/// To standard output, and never coloured.
void print_plain(std::string_view text);
/// To standard error, after what was printed before, and with a line end.
void print_message(std::string_view text);

/// Whether all that was printed reached standard output. If not, it says why.
bool finish_output();

}  // namespace rw::cli
