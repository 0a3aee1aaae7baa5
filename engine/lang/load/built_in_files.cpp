#include "engine/lang/load/built_in_files.h"

#include <cstring>
#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/lang/source.h"

namespace rw::lang {
namespace {

std::string built_in_path(const BuiltInFile& file) {
  return fmt::format("{}/{}", kBuiltInFolder, file.name);
}

bool is_at_or_below(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

}  // namespace

bool is_built_in(std::string_view path) { return is_at_or_below(path, kBuiltInFolder); }

bool is_in_foreign_pack(std::string_view name) {
  return name.starts_with("foreign/") && name.find('/') != name.rfind('/');
}

std::string_view name_as_built_in(const Source& source) {
  for (const BuiltInFile& file : built_in_files()) {
    if (std::strcmp(source.text.c_str(), file.text) == 0 && source.text == file.text)
      return file.name;
  }
  return {};
}

std::vector<std::string> find_built_in(std::string_view path) {
  std::vector<std::string> paths;
  for (const BuiltInFile& file : built_in_files()) {
    if (is_at_or_below(built_in_path(file), path)) paths.push_back(built_in_path(file));
  }
  return paths;
}

Source read_built_in(const std::string& path) {
  for (const BuiltInFile& file : built_in_files()) {
    if (built_in_path(file) == path) return {path, file.text};
  }
  fail("there is no file {}", printable(path));
}

}  // namespace rw::lang
