#include "cli/lsp/positions.h"

#include <fmt/format.h>

#include <charconv>
#include <filesystem>

namespace rw::cli::lsp {
namespace {

constexpr std::string_view kFileScheme = "file://";

void step_over(std::string_view text, size_t offset, Position& position) {
  const auto byte = static_cast<unsigned char>(text[offset]);
  if (byte == '\n' || (byte == '\r' && text.substr(offset + 1, 1) != "\n"))
    position = {position.line + 1, 0};
  else if ((byte & 0xc0) != 0x80)
    position.character += byte >= 0xf0 ? 2 : 1;
}

}  // namespace

Position position_at(std::string_view text, size_t offset) {
  Position position;
  for (size_t i = 0; i < std::min(offset, text.size()); ++i) step_over(text, i, position);
  return position;
}

size_t offset_at(std::string_view text, Position wanted) {
  Position position;
  for (size_t i = 0; i < text.size(); step_over(text, i++, position)) {
    const bool is_reached = position.character >= wanted.character && (text[i] & 0xc0) != 0x80;
    if (position.line >= wanted.line && (is_reached || text[i] == '\n' || text[i] == '\r'))
      return i;
  }
  return text.size();
}

std::string path_of(const std::string& uri) {
  if (!uri.starts_with(kFileScheme)) return uri;
  std::string path;
  for (size_t i = uri.find('/', kFileScheme.size()); i < uri.size(); ++i) {
    unsigned char byte = uri[i];
    if (byte == '%' && i + 2 < uri.size() &&
        std::from_chars(&uri[i + 1], &uri[i + 3], byte, 16).ec == std::errc())
      i += 2;
    path += static_cast<char>(byte);
  }
  return std::filesystem::path(path).lexically_normal().string();
}

std::string uri_of(const std::string& path) {
  if (!path.starts_with('/')) return path;
  std::string uri(kFileScheme);
  for (const unsigned char byte : path) {
    const bool is_plain =
        (byte < 0x80 && std::isalnum(byte)) ||
        std::string_view("/-._~").find(static_cast<char>(byte)) != std::string_view::npos;
    uri += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return uri;
}

}  // namespace rw::cli::lsp
