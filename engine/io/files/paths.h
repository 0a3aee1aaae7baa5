#pragma once

// Questions about paths.

#include <absl/functional/function_ref.h>

#include <filesystem>
#include <string>

namespace rw::io {

/// In lower case, with its dot.
std::string extension_of(const std::filesystem::path& path);
/// Never empty.
std::filesystem::path folder_of(const std::filesystem::path& path);

/// Throws unless the folder exists, and `path` is free or a regular file.
void check_writable(const std::filesystem::path& path);

/// Runs `work`, and puts the file's name before an Error that does not start with it.
void naming_file(const std::filesystem::path& path, absl::FunctionRef<void()> work);

}  // namespace rw::io
