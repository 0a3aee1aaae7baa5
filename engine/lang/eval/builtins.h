#pragma once

// The rule language's library of functions.

#include <span>
#include <string_view>

#include "engine/lang/datum.h"

namespace rw::lang {

class Interpreter;

struct Builtin {
  std::string_view name;
  size_t least_arguments, most_arguments;
  /// Null for `known`, which the interpreter evaluates itself.
  Datum (*call)(Interpreter&, const Datum::List& arguments);
  /// It answers otherwise for a tensor that is no constant, where others fail.
  bool asks_about_constant = false;
};

std::span<const Builtin> builtins();
Datum call_builtin(const Builtin& builtin, Interpreter& interpreter, const Datum::List& arguments);

}  // namespace rw::lang
