#include "engine/lang/check/op_arguments.h"

#include <algorithm>
#include <set>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/lang/eval/conversion.h"
#include "engine/lang/eval/op_call.h"

namespace rw::lang {
namespace {

std::vector<std::string> keywords_of(const Schema& schema, const OpSet& ops) {
  std::vector<std::string> names;
  for (const AttributeSpec& spec : schema.attributes) names.push_back(spec.name);
  for (const Formal& input : schema.inputs) {
    if (find_input_slot(schema, input.name) >= 0) names.push_back(input.name);
  }
  for (const auto& extension : ops.extensions()) {
    if (std::ranges::count(extension->ops, schema.name) == 0) continue;
    names.push_back(extension->name);
    for (const AttributeSpec& parameter : extension->parameters) names.push_back(parameter.name);
  }
  return names;
}

void check_attribute_literal(const Expr& value, const AttributeSpec& spec,
                             Diagnostics& diagnostics) {
  if (value.kind != Expr::Kind::Literal || value.literal.is_none() ||
      spec.kind == AttributeKind::Tensor)
    return;
  try {
    to_attribute(value.literal, &spec);
  } catch (const Error& error) {
    return diagnostics.error(value.span,
                             fmt::format("attribute '{}': {}", spec.name, error.what()));
  }
  const std::string* text = value.literal.text();
  if (text && !spec.choices.empty() && std::ranges::count(spec.choices, *text) == 0) {
    diagnostics.misspelt(value.span,
                         fmt::format("'{}' is one of {}", spec.name, join(spec.choices, ", ")),
                         *text, spec.choices);
  }
}

void check_against_schema(Expr& call, const Schema& schema, bool in_pattern, const OpSet& ops,
                          Diagnostics& diagnostics) {
  const std::string& op = schema.name.str();
  const size_t errors = diagnostics.count();
  size_t positional = 0;
  bool spread = false, rest = false;
  std::set<std::string> named;
  for (Expr& argument : call.children) {
    spread |= argument.kind == Expr::Kind::Spread;
    rest |= argument.kind == Expr::Kind::Rest;
    if (argument.kind == Expr::Kind::Spread || argument.kind == Expr::Kind::Rest) continue;
    if (argument.kind != Expr::Kind::Keyword) {
      if (!schema.input_at(positional++)) {
        diagnostics.error(argument.span, fmt::format("{} takes at most {}", op,
                                                     counted(std::ssize(schema.inputs), "input")));
      }
      continue;
    }
    named.insert(argument.text);
    argument.slot = find_input_slot(schema, argument.text);
    if (const AttributeSpec* spec = schema.find_attribute(argument.text)) {
      // In a pattern, a number stands for a list that is filled with it.
      const bool listed = spec->kind == AttributeKind::Ints || spec->kind == AttributeKind::Floats;
      if (!in_pattern || !listed) check_attribute_literal(argument.children[0], *spec, diagnostics);
    } else if (argument.slot >= 0 && static_cast<size_t>(argument.slot) < positional) {
      diagnostics.error(argument.span, fmt::format("the input '{}' is given twice", argument.text));
    } else if (const auto known = keywords_of(schema, ops);
               std::ranges::count(known, argument.text) == 0) {
      diagnostics.misspelt(argument.span,
                           fmt::format("{} has no attribute or input '{}'", op, argument.text),
                           argument.text, known);
    }
  }
  if (diagnostics.count() > errors) return;
  for (size_t slot = positional; slot < schema.inputs.size() && !spread; ++slot) {
    const Formal& input = schema.inputs[slot];
    if (input.arity != Formal::Arity::Required || named.contains(input.name)) continue;
    return diagnostics.error(call.span, fmt::format("{} needs its input '{}'", op, input.name));
  }
  for (const AttributeSpec& spec : schema.attributes) {
    if (!spec.required || named.contains(spec.name) || (in_pattern ? rest : spread)) continue;
    diagnostics.error(call.span,
                      fmt::format("{} always has the attribute '{}'; name it{}", op, spec.name,
                                  in_pattern ? ", or allow it with '...'" : ""));
  }
}

/// The op is known only once a rule matches, but a keyword that no op has is surely misspelt.
void check_against_any_op(const Expr& keyword, const OpSet& ops, Diagnostics& diagnostics) {
  if (ops.find_extension(keyword.text)) return;
  const auto has_it = [&](const Schema& schema) {
    return schema.find_attribute(keyword.text) || find_input_slot(schema, keyword.text) >= 0;
  };
  if (ops.has_schema_that(has_it)) return;
  std::vector<std::string> known;
  const std::vector<const Schema*> schemas = ops.schemas();
  for (auto schema = schemas.rbegin(); schema != schemas.rend(); ++schema) {
    const std::vector<std::string> names = keywords_of(**schema, ops);
    if (std::ranges::count(names, keyword.text) > 0) return;
    known.insert(known.end(), names.begin(), names.end());
  }
  diagnostics.misspelt(keyword.span,
                       fmt::format("no op has an attribute or input '{}'", keyword.text),
                       keyword.text, known);
}

}  // namespace

bool suits_op(Expr call, OpName op, const OpSet& ops) {
  Diagnostics faults;
  check_against_schema(call, *ops.find(op), true, ops, faults);
  return faults.count() == 0;
}

void check_attribute_name(const Expr& field, const OpSet& ops, Diagnostics& diagnostics) {
  if (ops.has_schema_that([&](const Schema& schema) { return schema.find_attribute(field.text); }))
    return;
  std::vector<std::string> known;
  for (const Schema* schema : ops.schemas()) {
    for (const AttributeSpec& spec : schema->attributes) known.push_back(spec.name);
  }
  diagnostics.misspelt(field.span, fmt::format("no op has an attribute '{}'", field.text),
                       field.text, known);
}

void check_op_arguments(Expr& call, bool in_pattern, const OpSet& ops, Diagnostics& diagnostics) {
  const bool dynamic = call.kind == Expr::Kind::DynamicCall || call.kind == Expr::Kind::With;
  std::set<std::string> seen;
  for (const Expr& argument : call.children) {
    if (argument.kind != Expr::Kind::Keyword) continue;
    if (!seen.insert(argument.text).second) {
      diagnostics.error(argument.span, fmt::format("'{}' is given twice", argument.text));
    } else if (dynamic) {
      check_against_any_op(argument, ops, diagnostics);
    } else if (call.kind != Expr::Kind::OpCall) {
      diagnostics.error(argument.span, fmt::format("'{}' takes no named arguments", call.text));
    }
  }
  for (const OpName op : call.ops) {
    const Schema* schema = ops.find(op);
    if (!schema) continue;
    // Another tool's nodes may have more than our body lists, and a pattern may look for that.
    const bool is_partial = in_pattern && schema->is_foreign && schema->body->is_default;
    Diagnostics ignored;
    check_against_schema(call, *schema, in_pattern, ops, is_partial ? ignored : diagnostics);
  }
}

}  // namespace rw::lang
