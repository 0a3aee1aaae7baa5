#include "engine/lang/check/resolver.h"

#include <algorithm>
#include <cctype>
#include <numbers>

#include "engine/base/text.h"
#include "engine/lang/check/op_arguments.h"
#include "engine/lang/eval/builtins.h"

namespace rw::lang {
namespace {

std::optional<std::string> dotted_text(const Expr& expr) {
  if (expr.kind == Expr::Kind::Name) return expr.text;
  if (expr.kind != Expr::Kind::Field) return std::nullopt;
  const std::optional<std::string> head = dotted_text(expr.children[0]);
  return head ? std::optional(*head + "." + expr.text) : std::nullopt;
}

std::vector<std::string> op_names(const OpSet& ops) {
  std::vector<std::string> names;
  for (const Schema* schema : ops.schemas()) names.push_back(schema->name.str());
  return names;
}

/// The name of the class of all ops with that trait.
constexpr std::string_view kElementwise = "Elementwise";

std::vector<OpName> elementwise_ops() {
  std::vector<OpName> ops;
  for (const Schema* schema : standard_ops().schemas()) {
    if (has_trait(schema->name, Trait::Elementwise)) ops.push_back(schema->name);
  }
  return ops;
}

bool is_table(const Expr& expr) {
  return expr.kind == Expr::Kind::Field && (expr.text == "attrs" || expr.text == "metadata");
}

bool is_spread(const Expr& expr) { return expr.kind == Expr::Kind::Spread; }

}  // namespace

int Resolver::find(const std::string& name) const {
  const auto found = slots_.find(name);
  return found == slots_.end() ? -1 : found->second;
}

int Resolver::declare(const std::string& name, Span span) {
  definition_.variables.push_back({name, span});
  return slots_[name] = static_cast<int>(definition_.variables.size()) - 1;
}

void Resolver::mention(Expr& name) {
  name.slot = find(name.text);
  if (name.slot >= 0) {
    ++definition_.variables[name.slot].mentions;
  } else {
    name.slot = declare(name.text, name.span);
  }
}

std::optional<std::string> Resolver::op_spelling(const Expr& expr) {
  const std::optional<std::string> text = dotted_text(expr);
  return text && std::isupper(static_cast<unsigned char>(expr.text[0])) ? text : std::nullopt;
}

bool Resolver::check_op(const std::string& name, Span span, bool in_pattern) {
  if (scope_.ops.find(name)) return true;
  const std::vector<std::string> names = op_names(scope_.ops);
  const std::string domain = name.substr(0, name.rfind('.') + 1);
  const auto in_domain = [&](const std::string& known) { return known.starts_with(domain); };
  const std::string near = nearest_name(name, names);
  const bool ours =
      domain.empty() || domain == "rw." ||
      (std::ranges::any_of(names, in_domain) && !near.empty() && !domain.starts_with("com."));
  if (ours) {
    diagnostics_.misspelt(span, fmt::format("there is no op '{}'", name), name, names);
  } else if (!in_pattern) {
    diagnostics_.misspelt(
        span, fmt::format("'{}' is not defined here; define it with 'op' or import its file", name),
        name, names);
  }
  return !ours && in_pattern;
}

void Resolver::resolve_name(Expr& name) {
  if (find(name.text) >= 0) return mention(name);
  if (name.text == "pi") {
    name = {.kind = Expr::Kind::Literal, .span = name.span, .literal = std::numbers::pi};
    return;
  }
  if (name.text == kElementwise && !scope_.ops.find(name.text)) {
    Datum::List ops;
    std::ranges::transform(elementwise_ops(), std::back_inserter(ops), Datum::name_of);
    name = {.kind = Expr::Kind::Literal, .span = name.span, .literal = ops};
    return;
  }
  const std::optional<DType> dtype = parse_dtype(name.text);
  if (dtype || scope_.ops.find(name.text)) {
    name.kind = Expr::Kind::Literal;
    name.literal = dtype ? Datum(*dtype) : Datum(name.text);
    return;
  }
  std::vector<std::string> names;
  for (const auto& [known, slot] : slots_) names.push_back(known);
  diagnostics_.misspelt(name.span, fmt::format("nothing binds the name '{}'", name.text), name.text,
                        names);
}

void Resolver::resolve_entry(Expr& access) {
  Expr table = std::move(access.children[0]);
  const Expr key =
      access.kind == Expr::Kind::Index
          ? access.children[1]
          : Expr{.kind = Expr::Kind::Literal, .span = access.span, .literal = access.text};
  // In brackets it may be any text, as for an op that we do not know.
  if (access.kind == Expr::Kind::Field && table.text == "attrs")
    check_attribute_name(access, scope_.ops, diagnostics_);
  access = {.kind = Expr::Kind::Entry,
            .span = access.span,
            .children = {std::move(table.children[0]), key},
            .text = table.text,
            .computed = access.computed};
  for (Expr& child : access.children) expression(child);
}

void Resolver::resolve_field(Expr& field) {
  if (const std::optional<std::string> op = op_spelling(field)) {
    check_op(*op, field.span, true);
    field = {.kind = Expr::Kind::Literal, .span = field.span, .literal = *op};
    return;
  }
  if (field.text == "metadata")
    return error(field.span, R"(metadata is read by its key, as in 'y.metadata["namespace"]')");
  if (field.text == "grad" && definition_.kind != Definition::Kind::Grad)
    return error(field.span, "'.grad' stands only in a 'grad' block");
  const std::vector<std::string> fields{"shape",  "rank",    "dtype", "value",    "op",  "attrs",
                                        "inputs", "results", "name",  "metadata", "grad"};
  if (std::ranges::count(fields, field.text) == 0) {
    diagnostics_.misspelt(
        field.span,
        fmt::format("there is no '.{}'; expected one of {}", field.text, join(fields, ", ")),
        field.text, fields);
  }
  expression(field.children[0]);
}

void Resolver::resolve_comprehension(Expr& comprehension) {
  const std::map<std::string, int> outer = slots_;
  for (Expr& loop : std::span(comprehension.children).subspan(1)) {
    expression(loop.children[1]);
    for (Expr& name : loop.children[0].children) {
      if (name.kind == Expr::Kind::Name) name.slot = declare(name.text, name.span);
    }
    if (loop.children.size() > 2) expression(loop.children[2]);
  }
  expression(comprehension.children[0]);
  slots_ = outer;
}

bool Resolver::resolve_ops(Expr& call, const Expr& callee, bool in_pattern) {
  if (in_pattern && callee.kind == Expr::Kind::Alternatives) {
    return std::ranges::all_of(callee.children,
                               [&](auto& one) { return resolve_ops(call, one, true); });
  }
  const std::optional<std::string> name = op_spelling(callee);
  if (in_pattern && name == kElementwise && !scope_.ops.find(*name)) {
    for (const OpName op : elementwise_ops()) {
      if (call.kind == Expr::Kind::Count || suits_op(call, op, scope_.ops)) call.ops.push_back(op);
    }
    if (call.ops.empty()) error(call.span, "no elementwise op takes these inputs and attributes");
    return !call.ops.empty();
  }
  if (!name) error(callee.span, "expected an op, which is capitalised, or the name of a function");
  if (!name || !check_op(*name, callee.span, in_pattern)) return false;
  call.ops.emplace_back(*name);
  return true;
}

bool Resolver::resolve_named_call(Expr& call, const Expr& callee) {
  const size_t count = call.children.size();
  size_t least = 1, most = 1;
  const auto builtin = std::ranges::find(builtins(), callee.text, &Builtin::name);
  if (const auto helper = scope_.helpers.find(callee.text); helper != scope_.helpers.end()) {
    call.callee = helper->second;
    call.kind = call.callee->kind == Definition::Kind::Pattern ? Expr::Kind::PatternCall
                                                               : Expr::Kind::FunctionCall;
    least = most = call.callee->parameters.size();
  } else if (builtin != builtins().end()) {
    if (callee.text == "opaque" && !definition_.is_foreign)
      error(call.span, "'opaque' stands only in a 'foreign op'");
    if (callee.text == "named" && definition_.kind != Definition::Kind::Test)
      error(call.span, "'named' stands only in a test");
    call.kind = Expr::Kind::BuiltinCall;
    call.builtin = &*builtin;
    least = builtin->least_arguments;
    most = builtin->most_arguments;
  } else if (callee.text == "count") {
    call.kind = Expr::Kind::Count;
    if (definition_.kind != Definition::Kind::Test)
      error(call.span, "'count' is for a test's 'expect'");
  } else if (find(callee.text) >= 0) {
    call.kind = Expr::Kind::DynamicCall;
    call.children.insert(call.children.begin(), callee);
    return true;
  } else {
    std::vector<std::string> names = op_names(scope_.ops);
    for (const auto& [name, definition] : scope_.helpers) names.push_back(name);
    for (const Builtin& known : builtins()) names.emplace_back(known.name);
    diagnostics_.misspelt(callee.span,
                          fmt::format("there is no function or pattern '{}'", callee.text),
                          callee.text, names);
    return false;
  }
  const bool open = call.kind == Expr::Kind::FunctionCall || (call.builtin && call.builtin->call);
  if ((count < least || count > most) && !(open && std::ranges::any_of(call.children, is_spread))) {
    error(call.span, "'{}' takes {}{}, found {}", callee.text, least == most ? "" : "at least ",
          counted(static_cast<int64_t>(least), "argument"), count);
    return false;
  }
  return true;
}

bool Resolver::resolve_call(Expr& call, bool in_pattern) {
  Expr callee = std::move(call.children[0]);
  call.children.erase(call.children.begin());
  if (in_pattern && callee.kind == Expr::Kind::Optional) {
    call.optional_node = true;
    callee = Expr(std::move(callee.children[0]));
  }
  const bool plain = !call.optional_node && !op_spelling(callee);
  if (plain && callee.kind == Expr::Kind::Name) {
    call.text = callee.text;
    if (!resolve_named_call(call, callee)) return false;
  } else if (plain && callee.kind == Expr::Kind::Field &&
             (callee.text == "op" || callee.text == "with")) {
    call.kind = callee.text == "op" ? Expr::Kind::DynamicCall : Expr::Kind::With;
    call.children.insert(call.children.begin(), callee.text == "op" ? callee : callee.children[0]);
  } else {
    call.kind = Expr::Kind::OpCall;
    if (!resolve_ops(call, callee, in_pattern)) return false;
  }
  check_op_arguments(call, in_pattern, scope_.ops, diagnostics_);
  return true;
}

void Resolver::resolve_arguments(Expr& call) {
  if (call.kind == Expr::Kind::Count) {
    resolve_ops(call, call.children[0], true);
    call.children.clear();
  }
  if (call.kind == Expr::Kind::PatternCall)
    return error(call.span, "'{}' is a pattern, and stands only in a 'match'", call.text);
  for (Expr& argument : call.children) {
    expression(is_spread(argument) || argument.kind == Expr::Kind::Keyword ? argument.children[0]
                                                                           : argument);
  }
}

void Resolver::expression(Expr& expr) {
  using enum Expr::Kind;
  if ((expr.kind == Field || expr.kind == Index) && is_table(expr.children[0]))
    return resolve_entry(expr);
  switch (expr.kind) {
    case Literal: return;
    case Name: return resolve_name(expr);
    case Field: return resolve_field(expr);
    case Comprehension: return resolve_comprehension(expr);
    case Call:
      if (!resolve_call(expr, false)) return;
      [[fallthrough]];
    case OpCall:
    case BuiltinCall:
    case FunctionCall:
    case PatternCall:
    case DynamicCall:
    case With:
    case Count: return resolve_arguments(expr);
    case Entry:
    case List:
    case If:
    case Not:
    case Negate:
    case Binary:
    case Index:
    case Range:
      for (Expr& child : expr.children) {
        if (expr.kind == Range && child.kind == Wildcard) continue;
        expression(expr.kind == List && is_spread(child) ? child.children[0] : child);
      }
      return;
    case Spread: return error(expr.span, "'...' spreads a list only in a list or a call");
    default: return error(expr.span, "expected an expression; this form stands only in a pattern");
  }
}

}  // namespace rw::lang
