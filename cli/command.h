#pragma once

// What each command implements, and how it registers itself.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace rw::cli {

enum class Status : uint8_t { Done = 0, CheckFailed = 1, BadInput = 2 };

/// Where a command declares its arguments. It keeps the parser's heavy header in one file.
/// An option's `names` are like "-o,--output", and `value` is its placeholder in the help.
class Arguments {
 public:
  using Text = const std::string&;

  virtual ~Arguments() = default;
  virtual void positional(Text name, std::string& target, Text help) = 0;
  virtual void positionals(Text name, std::vector<std::string>& target, Text help) = 0;
  virtual void flag(Text names, bool& target, Text help) = 0;
  virtual void option(Text names, Text value, std::string& target, Text help) = 0;
  /// May be given several times.
  virtual void option(Text names, Text value, std::vector<std::string>& target, Text help) = 0;
  virtual void number(Text names, int& target, int least, Text help) = 0;
  virtual void choice(Text names, std::string& target, std::vector<std::string> choices,
                      Text help) = 0;
};

class Command {
 public:
  virtual ~Command() = default;
  virtual void declare(Arguments& arguments) = 0;
  /// Throws an rw::Error on bad input.
  virtual Status run() = 0;
};

struct CommandEntry {
  std::string name, summary, example;
  std::unique_ptr<Command> command;
};

std::vector<CommandEntry>& commands();

/// A command's file adds it to the program: `const Registered<Show> kShow("show", ...)`.
template <class T>
struct Registered {
  Registered(const char* name, const char* summary, const char* example) {
    commands().push_back({name, summary, example, std::make_unique<T>()});
  }
};

}  // namespace rw::cli
