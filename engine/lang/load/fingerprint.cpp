#include "engine/lang/load/fingerprint.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "engine/base/text.h"
#include "engine/lang/analysis.h"

namespace rw::lang {
namespace {

const Definition* definition_of(const Body* body) {
  return body ? static_cast<const DefinedBody*>(body)->definition : nullptr;
}

std::string_view word_for(const Expr& expr) {
  using enum Expr::Kind;
  switch (expr.kind) {
    case Literal: return "literal";
    case Name: return "name";
    case Wildcard: return "_";
    case List: return "list";
    case Comprehension: return "comprehension";
    case Loop: return "for";
    case If: return "if";
    case Not: return "not";
    case Negate: return "negate";
    case Binary: return spelling_of(expr.op);
    case Field: return "field";
    case Entry: return expr.text;
    case Index: return "index";
    case Range: return "range";
    case Keyword: return "keyword";
    case Spread: return "spread";
    case Rest: return "...";
    case Call: return "call";
    case OpCall: return "op";
    case BuiltinCall: return "builtin";
    case FunctionCall: return "fn";
    case PatternCall: return "pattern";
    case DynamicCall: return "dynamic";
    case With: return "with";
    case Count: return "count";
    case Optional: return "?";
    case Const: return "const";
    case Shared: return "shared";
    case Bind: return "@";
    case Typed: return ":";
    case Type: return "type";
    case Alternatives: return "|";
    case Each: return "each";
  }
  return {};
}

/// Unlike a message, it never cuts a number or a string short.
std::string canonical_literal(const Datum& literal) {
  if (const double* real = literal.as<double>()) return fmt::format("{:#}", *real);
  if (const std::string* text = literal.text()) return fmt::format("{}'{}", text->size(), *text);
  return to_string(literal);
}

/// Each form in prefix notation, with locals and helpers numbered as they first appear.
std::string canonical_text(const Definition& definition,
                           const std::vector<const Definition*>& closure) {
  using enum Definition::Kind;
  const bool is_helper = definition.kind == Function || definition.kind == Pattern;
  std::string text = is_helper ? "\nhelper" : "\n" + definition.name;
  std::map<int, size_t> locals;
  for (const Parameter& parameter : definition.parameters) {
    locals.emplace(locals.size(), locals.size());
    text += fmt::format(" {}{};", is_helper ? "" : parameter.name,
                        parameter.default_value ? "=" : spelling_of(parameter.arity));
  }
  for (const Clause& clause : definition.clauses) {
    text += fmt::format(" {}/{}/{}", spelling_of(clause.kind), clause.targets.size(),
                        clause.values.size());
  }
  for (const Expr& host : definition.hosts) text += " on " + host.text;
  for_each_expr(definition, [&](const Expr& expr) {
    text.append(" ").append(word_for(expr)).append(expr.optional_node ? "?/" : "/");
    text += std::to_string(expr.children.size());
    if (expr.kind == Expr::Kind::Literal) text += " " + canonical_literal(expr.literal);
    if (expr.kind == Expr::Kind::Name)
      text.append(" ") +=
          std::to_string(locals.try_emplace(expr.slot, locals.size()).first->second);
    if (expr.kind == Expr::Kind::Field || expr.kind == Expr::Kind::Keyword || expr.builtin)
      text += " " + expr.text;
    if (expr.callee)
      text += fmt::format(" {}", std::ranges::find(closure, expr.callee) - closure.begin());
    for (const OpName op : expr.ops) text += " " + op.str();
  });
  return text;
}

}  // namespace

std::vector<const Definition*> closure_of(const Definition& root, const OpSet& ops,
                                          bool as_written) {
  std::vector<const Definition*> all;
  std::set<const Definition*> seen;
  std::set<std::string> seen_ops;
  const auto add = [&](const Definition* definition) {
    if (!definition) return;
    const bool named =
        definition->kind == Definition::Kind::Op || definition->kind == Definition::Kind::Attr;
    if (named && !seen_ops.insert(definition->name).second) return;
    if (as_written && definition->written_as) definition = definition->written_as;
    if (seen.insert(definition).second) all.push_back(definition);
  };
  add(&root);
  for (size_t next = 0; next < all.size(); ++next) {
    for_each_expr(*all[next], [&](const Expr& expr) {
      add(expr.callee);
      for (const OpName op : expr.ops) {
        const Schema* schema = ops.find(op);
        if (schema && schema->is_fused()) add(definition_of(schema->body.get()));
      }
      const Extension* extension =
          expr.kind == Expr::Kind::Keyword ? ops.find_extension(expr.text) : nullptr;
      if (extension) add(definition_of(extension->body.get()));
    });
  }
  return all;
}

uint64_t fingerprint_of(const Definition& definition, const OpSet& ops) {
  const std::vector<const Definition*> closure = closure_of(definition, ops, false);
  return stable_hash(
      join(closure, "", [&](const Definition* part) { return canonical_text(*part, closure); }));
}

std::string version_of(const Definition& definition) {
  return fmt::format("{:016x}", fingerprint_of(definition, OpSet()));
}

}  // namespace rw::lang
