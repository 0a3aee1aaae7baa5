#include "engine/lang/load/saved_definition.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "engine/base/text.h"
#include "engine/lang/analysis.h"
#include "engine/lang/load/fingerprint.h"

namespace rw::lang {
namespace {

/// Helpers from two files may share a name, which one text cannot hold.
std::map<const Definition*, std::string> distinct_names(
    const std::vector<const Definition*>& closure) {
  std::set<std::string> taken;
  for (const Definition* definition : closure) {
    for_each_expr(*definition, [&](const Expr& expr) {
      if (expr.builtin) taken.insert(expr.text);
    });
  }
  std::map<const Definition*, std::string> names;
  for (const Definition* definition : closure) {
    std::string name = definition->name;
    for (int number = 2; !taken.insert(name).second; ++number)
      name = fmt::format("{}_{}", definition->name, number);
    names[definition] = name;
  }
  return names;
}

std::string text_of(const Definition& definition,
                    const std::map<const Definition*, std::string>& names) {
  struct Edit {
    size_t length;
    std::string text;
  };
  std::map<size_t, Edit, std::greater<>> edits;
  const std::string& file = definition.span.source->text;
  edits[definition.name_span.begin] = {definition.name_span.text().size(), names.at(&definition)};
  for_each_expr(definition, [&](const Expr& call) {
    if (call.callee)
      edits[file.find(call.text, call.span.begin)] = {call.text.size(), names.at(call.callee)};
  });
  for (const Definition& test : definition.tests)
    edits[test.span.begin] = {test.span.text().size(), ""};
  std::string text(definition.span.text());
  for (const auto& [offset, edit] : edits)
    text.replace(offset - definition.span.begin, edit.length, edit.text);
  std::erase(text, '\r');
  return text;
}

}  // namespace

void seal(DefinedBody& body, const OpSet& ops) {
  const std::vector<const Definition*> closure = closure_of(*body.definition, ops, true);
  const auto names = distinct_names(closure);
  body.source = join(closure, "\n", [&](const Definition* part) { return text_of(*part, names); });
  if (!body.definition->target.empty())
    body.source.insert(0, fmt::format("target {}\n", body.definition->target));
  body.fingerprint = fingerprint_of(*body.definition, ops);
  body.origin = body.definition->name_span.location();
  for (const Definition* part : closure) {
    for_each_expr(*part, [&](const Expr& expr) {
      body.is_opaque |= part == body.definition && expr.builtin && expr.text == "opaque";
      body.random |= (expr.builtin && expr.text == "opaque") ||
                     expr.kind == Expr::Kind::DynamicCall ||
                     std::ranges::any_of(expr.ops, [&](OpName op) {
                       return !ops.find(op) || ops.find(op)->random || op == "Dropout";
                     });
    });
  }
}

}  // namespace rw::lang
