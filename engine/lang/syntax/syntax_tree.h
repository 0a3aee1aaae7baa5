#pragma once

// Turns the parse trees of items into Definitions.

#include "engine/lang/syntax/expr_reader.h"

namespace rw::lang {

/// Turns the parse trees of a file's items, in order, into its definitions.
class ModuleAssembler {
 public:
  explicit ModuleAssembler(Module& module) : module_(module) {}

  /// Throws a SyntaxError.
  void add(antlr4::ParserRuleContext& item, std::string doc);

 private:
  Module& module_;
  std::optional<Phase> phase_;
};

}  // namespace rw::lang
