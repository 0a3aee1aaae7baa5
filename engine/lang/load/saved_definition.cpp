#include "engine/lang/load/saved_definition.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "engine/base/text.h"
#include "engine/lang/analysis.h"
#include "engine/lang/eval/builtins.h"

namespace rw::lang {
namespace {

const Definition* definition_of(const Body* body) {
  return body ? static_cast<const DefinedBody*>(body)->definition : nullptr;
}

/// The definition and all that it uses, in an order that follows from its text alone.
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

std::string structure_of(const Definition& definition,
                         const std::vector<const Definition*>& closure) {
  const bool helper =
      definition.kind == Definition::Kind::Function || definition.kind == Definition::Kind::Pattern;
  std::string text =
      fmt::format("\n{} {}", static_cast<int>(definition.kind), helper ? "" : definition.name);
  for (const Parameter& parameter : definition.parameters) {
    text += fmt::format(" {}:{}{}", helper ? "" : parameter.name, static_cast<int>(parameter.arity),
                        parameter.default_value ? "=" : "");
  }
  for (const Clause& clause : definition.clauses) {
    text += fmt::format(" {}:{}:{}", static_cast<int>(clause.kind), clause.targets.size(),
                        clause.values.size());
  }
  for (const Expr& host : definition.hosts) text += " " + host.text;
  for_each_expr(definition, [&](const Expr& expr) {
    text += fmt::format("({} {} {} {}", static_cast<int>(expr.kind), expr.children.size(),
                        static_cast<int>(expr.op), expr.optional_node);
    if (expr.kind == Expr::Kind::Literal)
      text += (expr.literal.as<double>() ? " real " : " ") + to_string(expr.literal);
    if (expr.kind == Expr::Kind::Name) text += fmt::format(" {}", expr.slot);
    if (expr.kind == Expr::Kind::Field || expr.kind == Expr::Kind::Keyword || expr.builtin)
      text += " " + expr.text;
    if (expr.callee)
      text += fmt::format(" {}", std::ranges::find(closure, expr.callee) - closure.begin());
    for (const OpName op : expr.ops) text += " " + op.str();
  });
  return text;
}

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

uint64_t fingerprint_of(const Definition& definition, const OpSet& ops) {
  const std::vector<const Definition*> closure = closure_of(definition, ops, false);
  return stable_hash(
      join(closure, "", [&](const Definition* part) { return structure_of(*part, closure); }));
}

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
      body.random |=
          expr.kind == Expr::Kind::DynamicCall || std::ranges::any_of(expr.ops, [&](OpName op) {
            return !ops.find(op) || ops.find(op)->random || op == "Dropout";
          });
    });
  }
}

}  // namespace rw::lang
