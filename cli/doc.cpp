// `rwengine doc`: a page that lists rules and ops.

#include "cli/command.h"
#include "cli/terminal.h"
#include "engine/explain/catalogue.h"

namespace rw::cli {
namespace {

class Doc : public Command {
  void declare(Arguments& arguments) override {
    arguments.positionals("RULES", rules_, ".rw files, or folders of them");
  }

  Status run() override {
    print_plain(explain::catalogue_of(lang::load_program(rules_)));
    return Status::Done;
  }

  std::vector<std::string> rules_;
};

const Registered<Doc> kDoc("doc", "List ops and rules with their /// comments, as Markdown",
                           "rwengine doc rules/ > rules.md");

}  // namespace
}  // namespace rw::cli
