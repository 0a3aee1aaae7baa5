#pragma once

#include <string>
#include <string_view>

namespace rw::lang {

/// The text without its `test` blocks, and with all else at the same line and column. Tests are
/// most of a rule file, and finding their ends takes far less than parsing them.
std::string without_tests(std::string_view text);

}  // namespace rw::lang
