#include "engine/io/files/paths.h"

#include "engine/base/error.h"
#include "engine/base/text.h"

namespace rw::io {

std::string extension_of(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  for (char& letter : extension) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return extension;
}

std::filesystem::path folder_of(const std::filesystem::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

void check_writable(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!is_directory(folder_of(path), ignored)) {
    fail("cannot write {}: there is no folder {}", printable(path.string()),
         printable(folder_of(path).string()));
  }
  const auto found = status(path, ignored);
  if (exists(found) && !is_regular_file(found)) {
    fail("cannot write {}: it is {}", printable(path.string()),
         is_directory(found) ? "a folder" : "not a regular file");
  }
}

void naming_file(const std::filesystem::path& path, absl::FunctionRef<void()> work) {
  try {
    work();
  } catch (const Error& problem) {
    const std::string name = printable(path.string());
    const std::string_view message = problem.what();
    if (message.starts_with(name + ":") || message.starts_with("cannot write ")) throw;
    fail("{}: {}", name, message);
  }
}

}  // namespace rw::io
