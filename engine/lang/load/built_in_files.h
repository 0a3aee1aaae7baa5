#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// The copy of `rules/` that is built into the program.
namespace rw::lang {

struct Source;

struct BuiltInFile {
  /// As under `rules/`: "fuse/linear.rw".
  const char* name;
  const char* text;
};

/// Sorted by name. The build generates this function.
std::span<const BuiltInFile> built_in_files();
/// That file parsed, less its tests, or empty. The build generates this function too.
std::string_view built_in_snapshot(std::string_view name);

/// The path under which the built-in files can be loaded, as if it were a folder.
constexpr std::string_view kBuiltInFolder = "<built in>";

bool is_built_in(std::string_view path);
/// Whether a name as under `rules/` lies in a subfolder of `foreign/`. Such a pack has the ops of
/// one file format, and is loaded only for a model in that format.
bool is_in_foreign_pack(std::string_view name);
/// The name of the built-in file that has just this text, or empty.
std::string_view name_as_built_in(const Source& source);
/// The paths of the built-in files in that folder and below, or of that file.
std::vector<std::string> find_built_in(std::string_view path);
/// Throws if there is no such file.
Source read_built_in(const std::string& path);

}  // namespace rw::lang
