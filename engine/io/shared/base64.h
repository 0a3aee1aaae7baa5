#pragma once

#include <string>
#include <string_view>

namespace rw::io {

std::string to_base64(std::string_view bytes);
/// Throws on other text.
std::string from_base64(std::string_view text);

}  // namespace rw::io
