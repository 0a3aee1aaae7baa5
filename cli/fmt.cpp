// `rwengine fmt`: lays rule files out.

#include "cli/command.h"
#include "cli/terminal.h"
#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/base/text_file.h"
#include "engine/io/files/atomic_file.h"
#include "engine/lang/load/program.h"
#include "engine/lang/syntax/format.h"

namespace rw::cli {
namespace {

class Fmt : public Command {
  void declare(Arguments& arguments) override {
    arguments.positionals("RULES", rules_, ".rw files, or folders of them");
    arguments.flag("--check", checks_, "Change nothing, and exit 1 if a file would change");
  }

  Status run() override {
    // No file is written until all of them have parsed.
    std::vector<lang::Source> changed;
    for (const std::filesystem::path& path : lang::find_rule_files(rules_)) {
      const lang::Source source{path.string(), read_text_file(path)};
      std::string text = lang::format_source(source);
      if (text != source.text) changed.push_back({source.name, std::move(text)});
    }
    for (const auto& [name, text] : changed) {
      if (!checks_) io::write_file(std::filesystem::canonical(name), text);
      print_plain(
          fmt::format("{} {}\n", checks_ ? "needs formatting:" : "formatted", printable(name)));
    }
    return checks_ && !changed.empty() ? Status::CheckFailed : Status::Done;
  }

  std::vector<std::string> rules_;
  bool checks_ = false;
};

const Registered<Fmt> kFmt("fmt", "Lay out rule files in the usual style", "rwengine fmt rules/");

}  // namespace
}  // namespace rw::cli
