// Parses the arguments, runs the command, and turns errors into exit statuses.

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <climits>
#include <csignal>
#include <iostream>
#include <sstream>

#include "cli/command.h"
#include "cli/terminal.h"
#include "engine/base/progress.h"
#include "engine/base/text.h"
#include "engine/io/files/atomic_file.h"

namespace rw::cli {
namespace {

class ParserArguments : public Arguments {
 public:
  explicit ParserArguments(CLI::App& app) : app_(app) {}

  void positional(Text name, std::string& target, Text help) override {
    app_.add_option(name, target, help)->type_name("")->required();
  }
  void positionals(Text name, std::vector<std::string>& target, Text help) override {
    app_.add_option(name, target, help)->type_name("")->required();
  }
  void flag(Text names, bool& target, Text help) override { app_.add_flag(names, target, help); }
  void option(Text names, Text value, std::string& target, Text help) override {
    app_.add_option(names, target, help)->type_name(value);
  }
  void option(Text names, Text value, std::vector<std::string>& target, Text help) override {
    app_.add_option(names, target, help)->type_name(value)->allow_extra_args(false);
  }
  void number(Text names, int& target, int least, Text help) override {
    app_.add_option(names, target, help)
        ->type_name("N")
        ->check(CLI::Range(least, INT_MAX).description(""));
  }
  void choice(Text names, std::string& target, std::vector<std::string> choices,
              Text help) override {
    app_.add_option(names, target, help)
        ->type_name(join(choices, "|"))
        ->check(CLI::IsMember(choices).description(""));
  }

 private:
  CLI::App& app_;
};

Status dispatch(int argc, char** argv) {
  CLI::App app("Rewrite inference graphs with .rw rules, and run them on fused kernels.",
               "rwengine");
  app.set_version_flag("--version", "rwengine " RWENGINE_VERSION);
  app.footer("Exit status: 0 done, 1 a test or verification failed, 2 bad input or usage.");
  app.require_subcommand(0, 1);
  std::ranges::sort(commands(), {}, &CommandEntry::name);
  std::vector<std::string> names;
  for (const CommandEntry& entry : commands()) {
    ParserArguments arguments(
        *app.add_subcommand(entry.name, entry.summary)->footer("Example: " + entry.example));
    entry.command->declare(arguments);
    names.push_back(entry.name);
  }
  if (argc > 1 && argv[1][0] != '-' && std::ranges::find(names, argv[1]) == names.end()) {
    print_message(
        fmt::format("error: there is no command '{}'{}\nRun with --help for the commands.",
                    printable(argv[1]), suggestion(argv[1], names)));
    return Status::BadInput;
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& problem) {
    std::ostringstream help;
    const int status = app.exit(problem, help);
    print_plain(help.str());
    return status == 0 ? Status::Done : Status::BadInput;
  }
  for (const CommandEntry& entry : commands()) {
    if (app.got_subcommand(entry.name)) return entry.command->run();
  }
  std::cerr << app.help();
  return Status::BadInput;
}

Status dispatch_and_report(int argc, char** argv) {
  try {
    return dispatch(argc, argv);
  } catch (const std::bad_alloc&) {
    print_message("error: out of memory");
  } catch (const std::exception& problem) {
    const std::string_view message = problem.what();
    const bool labelled =
        message.substr(0, message.find('\n')).find(": error: ") != std::string_view::npos;
    print_message(fmt::format("{}{}", labelled ? "" : "error: ", message));
  }
  return Status::BadInput;
}

}  // namespace

std::vector<CommandEntry>& commands() {
  static std::vector<CommandEntry> all;
  return all;
}

}  // namespace rw::cli

int main(int argc, char** argv) {
  using rw::cli::Status;
  // A file size limit and a closed pipe are then ordinary write errors.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  rw::io::remove_unfinished_files_on_interrupt();
  rw::enable_progress();
  const Status status = rw::cli::dispatch_and_report(argc, argv);
  return static_cast<int>(rw::cli::finish_output() ? status : Status::BadInput);
}
