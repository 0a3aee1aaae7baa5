#include "engine/explain/warnings.h"

#include <algorithm>
#include <cctype>

#include "engine/base/error.h"
#include "engine/explain/mistakes/mistakes.h"
#include "engine/explain/shadowing.h"

namespace rw::explain {
namespace {

/// Capitalised names label dims for the reader, and a leading `_` says that a name is spare. The
/// parameters of another tool's op are not ours to name.
void warn_of_unused_names(const lang::Definition& definition,
                          std::vector<lang::Diagnostic>& warnings) {
  for (const lang::Variable& variable : definition.variables) {
    const bool is_exempt =
        !std::islower(static_cast<unsigned char>(variable.name[0])) ||
        (definition.is_foreign &&
         std::ranges::count(definition.parameters, variable.name, &lang::Parameter::name) > 0);
    if (variable.mentions > 1 || is_exempt) continue;
    warnings.push_back(
        {lang::Severity::Warning, variable.span,
         fmt::format("'{0}' is never used; write '_' or '_{0}' if that is meant", variable.name)});
  }
}

}  // namespace

std::vector<lang::Diagnostic> find_warnings(const lang::Program& program,
                                            const Evaluator& evaluator) {
  std::vector<lang::Diagnostic> warnings = find_mistakes(program);
  for (const auto& module : program.modules) {
    for (const lang::Definition& definition : module->definitions) {
      const bool is_checked = definition.kind != lang::Definition::Kind::Test &&
                              definition.kind != lang::Definition::Kind::Attr;
      if (is_checked && !definition.written_as) warn_of_unused_names(definition, warnings);
    }
  }
  for (const lang::Definition* rule : program.overriding) {
    warnings.push_back(
        {lang::Severity::Warning, rule->name_span,
         fmt::format("'{}' takes the place of the shipped rule of that name", rule->name)});
  }
  for (const lang::Definition* rule : program.rules) {
    bool is_earlier = true;
    const auto shadow = std::ranges::find_if(program.rules, [&](const lang::Definition* other) {
      is_earlier &= other != rule;
      return other != rule && shadows(*other, *rule, is_earlier, program.ops, evaluator);
    });
    if (shadow == program.rules.end()) continue;
    warnings.push_back(
        {lang::Severity::Warning,
         rule->name_span,
         fmt::format("'{}' is shadowed: '{}' matches wherever it does, and goes first", rule->name,
                     (*shadow)->name),
         {{(*shadow)->name_span, "a turn before this rule's would let it fire"}}});
  }
  return warnings;
}

}  // namespace rw::explain
