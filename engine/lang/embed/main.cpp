// A step of the build: parses the shipped rules, and writes their snapshots as a C++ file.
// Usage: rwengine_snapshots OUTPUT FOLDER NAME...

#include <fmt/os.h>

#include <filesystem>

#include "engine/base/text_file.h"
#include "engine/lang/syntax/parser.h"
#include "engine/lang/syntax/snapshot.h"

int main(int count, char** arguments) {
  using namespace rw::lang;
  auto output = fmt::output_file(arguments[1]);
  output.print(
      "#include \"engine/lang/load/built_in_files.h\"\n\n"
      "std::string_view rw::lang::built_in_snapshot([[maybe_unused]] std::string_view name) {{\n");
  for (const char* name : std::span(arguments, count).subspan(3)) {
    Diagnostics diagnostics;
    const std::string text = rw::read_text_file(std::filesystem::path(arguments[2]) / name);
    const std::shared_ptr<Module> module = parse({name, text}, diagnostics, Tests::Skip);
    // Without a snapshot, a file is parsed when it is loaded, and its errors are shown then.
    if (diagnostics.count() > 0) continue;
    const std::string snapshot = snapshot_of(*module);
    output.print("  if (name == \"{}\") return {{\"", name);
    for (const char byte : snapshot) output.print("\\{:o}", static_cast<unsigned char>(byte));
    output.print("\", {}}};\n", snapshot.size());
  }
  output.print("  return {{}};\n}}\n");
}
