// `rwengine completion`: a script for bash, zsh or fish.

#include "cli/command.h"
#include "cli/terminal.h"
#include "engine/base/error.h"
#include "engine/base/text.h"

namespace rw::cli {
namespace {

/// A command's options, as a shell needs to know them.
class OptionList : public Arguments {
 public:
  struct Option {
    std::vector<std::string> names;
    std::string help;
    bool takes_value = true, takes_file = false;
    std::vector<std::string> choices;
  };

  explicit OptionList(const CommandEntry& entry) {
    entry.command->declare(*this);
    options.push_back({{"--help"}, "Print this command's help", false});
  }

  void positional(Text, std::string&, Text) override {}
  void positionals(Text, std::vector<std::string>&, Text) override {}
  void flag(Text names, bool&, Text help) override { add(names, help).takes_value = false; }
  void option(Text names, Text value, std::string&, Text help) override {
    add(names, help).takes_file = value == "FILE" || value == "OUT";
  }
  void option(Text names, Text, std::vector<std::string>&, Text help) override { add(names, help); }
  void number(Text names, int&, int, Text help) override { add(names, help); }
  void choice(Text names, std::string&, std::vector<std::string> choices, Text help) override {
    add(names, help).choices = std::move(choices);
  }

  std::vector<Option> options;

 private:
  Option& add(Text names, Text help) {
    const size_t comma = names.find(',');
    options.push_back({{names.substr(0, comma)}, help});
    if (comma != std::string::npos) options.back().names.push_back(names.substr(comma + 1));
    return options.back();
  }
};

/// In single quotes, as all three shells read them.
std::string shell_quoted(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

/// Where it offers nothing, bash goes on to file names.
std::string bash_completion() {
  std::string values, options;
  for (const CommandEntry& entry : commands()) {
    std::vector<std::string> names;
    for (const auto& option : OptionList(entry).options) {
      names.insert(names.end(), option.names.begin(), option.names.end());
      if (option.choices.empty()) continue;
      values += fmt::format("    {},{},*) words='{}' ;;\n", entry.name, option.names.back(),
                            join(option.choices, " "));
    }
    options += fmt::format("    {},*,-*) words='{}' ;;\n", entry.name, join(names, " "));
  }
  const std::string names = join(commands(), " ", [](const auto& entry) { return entry.name; });
  return fmt::format(R"(_rwengine() {{
  local words=
  case ${{COMP_WORDS[1]}},$3,$2 in
{}{}  esac
  if ((COMP_CWORD == 1)); then words='{} --help --version'; fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -o default -F _rwengine rwengine
)",
                     values, options, names);
}

std::string zsh_completion() {
  std::string names, cases;
  for (const CommandEntry& entry : commands()) {
    names += fmt::format("    {}\n", shell_quoted(entry.name + ":" + entry.summary));
    cases += fmt::format("    {}) _arguments '*:file:_files'", entry.name);
    for (const auto& option : OptionList(entry).options) {
      const std::string value = !option.takes_value ? ""
                                : option.takes_file ? ":file:_files"
                                                    : ":value:(" + join(option.choices, " ") + ")";
      for (const std::string& name : option.names)
        cases += " \\\n      " + shell_quoted(fmt::format("*{}[{}]{}", name, option.help, value));
    }
    cases += " ;;\n";
  }
  return fmt::format(R"(#compdef rwengine
_rwengine() {{
  local -a names=(
{}  )
  if ((CURRENT == 2)); then _describe command names; return; fi
  shift words
  ((CURRENT--))
  case $words[1] in
{}  esac
}}
if [[ $funcstack[1] == _rwengine ]]; then _rwengine "$@"; else compdef _rwengine rwengine; fi
)",
                     names, cases);
}

std::string fish_completion() {
  std::string text;
  for (const CommandEntry& entry : commands()) {
    text += fmt::format("complete -c rwengine -n __fish_use_subcommand -f -a {} -d {}\n",
                        entry.name, shell_quoted(entry.summary));
    for (const auto& option : OptionList(entry).options) {
      text += fmt::format("complete -c rwengine -n '__fish_seen_subcommand_from {}'", entry.name);
      for (const std::string& name : option.names)
        text += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      if (option.takes_value) text += option.takes_file ? " -r" : " -x";
      if (!option.choices.empty()) text += " -a " + shell_quoted(join(option.choices, " "));
      text += " -d " + shell_quoted(option.help) + "\n";
    }
  }
  return text;
}

class Completion : public Command {
  void declare(Arguments& arguments) override {
    arguments.positional("SHELL", shell_, "bash, zsh or fish");
  }

  Status run() override {
    if (shell_ != "bash" && shell_ != "zsh" && shell_ != "fish")
      fail("expected bash, zsh or fish, but found '{}'", printable(shell_));
    print_plain(shell_ == "bash"  ? bash_completion()
                : shell_ == "zsh" ? zsh_completion()
                                  : fish_completion());
    return Status::Done;
  }

  std::string shell_;
};

const Registered<Completion> kCompletion("completion", "Print a shell's completion script",
                                         "source <(rwengine completion bash)");

}  // namespace
}  // namespace rw::cli
