#pragma once

// Between the protocol's places and URIs, and our offsets and paths.

#include <string>

namespace rw::cli::lsp {

/// Both count from 0, and a column counts UTF-16 units.
struct Position {
  int64_t line = 0, character = 0;
};

Position position_at(std::string_view text, size_t offset);
/// A place past the end of its line is that end.
size_t offset_at(std::string_view text, Position position);

/// Any other URI, such as that of a buffer with no file, stands for itself.
std::string path_of(const std::string& uri);
std::string uri_of(const std::string& path);

}  // namespace rw::cli::lsp
