#pragma once

// Reads text files as editors save them.

#include <filesystem>
#include <string>
#include <string_view>

namespace rw {

/// Whether the bytes start with a byte order mark, or look like UTF-16 without one.
bool needs_decoding(std::string_view bytes);

/// UTF-8 or UTF-16 bytes as valid UTF-8 with no byte order mark. `name` is for errors.
std::string decode_text(std::string_view bytes, const std::string& name);

/// The file's text, through `decode_text`.
std::string read_text_file(const std::filesystem::path& path);

}  // namespace rw
