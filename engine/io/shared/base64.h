#pragma once

// Bytes as text, for the formats that hold only text.

#include <absl/strings/escaping.h>

#include <string>
#include <string_view>

#include "engine/base/error.h"

namespace rw::io {

inline std::string to_base64(std::string_view bytes) {
  return absl::Base64Escape({bytes.data(), bytes.size()});
}

/// The padding may be of any length. Throws on other text.
inline std::string from_base64(std::string_view text) {
  std::string bytes;
  if (!absl::Base64Unescape({text.data(), text.find_last_not_of('=') + 1}, &bytes))
    fail("expected base64 text");
  return bytes;
}

}  // namespace rw::io
