// Works out what sort of value each expression gives, where that is certain.

#include "engine/base/scoped.h"
#include "engine/base/text.h"
#include "engine/explain/mistakes/mistakes.h"
#include "engine/lang/eval/op_call.h"

namespace rw::explain {
namespace {

using lang::Expr;
using lang::Operator;

enum class Sort : uint8_t { Any, Number, Truth, DType, Text, List, Tensor };

std::string_view describe(Sort sort) {
  constexpr std::string_view kNames[]{"anything", "a number", "a truth value", "an element type",
                                      "a string", "a list",   "a tensor"};
  return kNames[static_cast<size_t>(sort)];
}

Sort sort_of(const lang::Datum& literal) {
  if (literal.as<double>() || literal.as<lang::Datum::Integer>()) return Sort::Number;
  return literal.as<bool>()    ? Sort::Truth
         : literal.as<DType>() ? Sort::DType
         : literal.text()      ? Sort::Text
         : literal.list()      ? Sort::List
                               : Sort::Any;
}

Sort sort_of(const AttributeSpec* spec) {
  if (!spec || !spec->kind || spec->is_dtype || *spec->kind > AttributeKind::Strings)
    return Sort::Any;
  return *spec->kind <= AttributeKind::Float    ? Sort::Number
         : *spec->kind == AttributeKind::String ? Sort::Text
                                                : Sort::List;
}

class SortChecker {
 public:
  SortChecker(const lang::Definition& definition, const OpSet& ops, Warnings& warnings)
      : definition_(definition),
        ops_(ops),
        warnings_(warnings),
        sorts_(definition.variables.size()) {}

  void run() {
    for (size_t slot = 0; slot < definition_.parameters.size(); ++slot) {
      const lang::Parameter& parameter = definition_.parameters[slot];
      const bool is_input =
          definition_.kind == lang::Definition::Kind::Op && !parameter.default_value;
      sorts_[slot] = !is_input                                    ? Sort::Any
                     : parameter.arity == Formal::Arity::Variadic ? Sort::List
                                                                  : Sort::Tensor;
    }
    for (const lang::Clause& clause : definition_.clauses) {
      if (clause.kind == lang::Clause::Kind::Match) {
        note(*clause.pattern, Sort::Tensor);
        for (const lang::Pattern& receiver : clause.receivers)
          note(receiver,
               clause.pattern->kind == lang::Pattern::Kind::Each ? Sort::Any : Sort::Tensor);
        continue;
      }
      for (const Expr& value : clause.values) {
        const Sort sort =
            clause.kind == lang::Clause::Kind::Where ? condition(value) : infer(value);
        if (clause.kind == lang::Clause::Kind::Let && clause.receivers.size() == 1 &&
            clause.receivers[0].kind == lang::Pattern::Kind::Name)
          note(clause.receivers[0], sort);
      }
    }
  }

 private:
  /// A name that stands for two sorts, as a constant and an attribute may, is of any.
  void note(const lang::Pattern& pattern, Sort sort) {
    using enum lang::Pattern::Kind;
    const auto all = [&](const std::vector<lang::Pattern>& parts, Sort of) {
      for (const lang::Pattern& part : parts) note(part, of);
    };
    switch (pattern.kind) {
      case Name:
        sorts_[pattern.slot] = sorts_[pattern.slot].value_or(sort) == sort ? sort : Sort::Any;
        return;
      case Spread:
        return note(pattern.inner(),
                    pattern.is_per_item || is_within_many_ ? Sort::Any : Sort::List);
      case List:
        return all(pattern.parts,
                   is_within_many_ || sort != Sort::Number ? Sort::Any : Sort::Number);
      case Call: return all(pattern.parts, Sort::Any);
      case Type:
        note(pattern.dtype(), is_within_many_ ? Sort::Any : Sort::DType);
        return note(pattern.shape(), Sort::Number);
      case Each: {
        const Scoped inside(is_within_many_, true);
        return note(pattern.inner(), Sort::Any);
      }
      case Op:
        all(pattern.parts, sort == Sort::Tensor ? sort : Sort::Any);
        for (const lang::Pattern& named : pattern.keywords) {
          const bool is_sure = sort == Sort::Tensor && pattern.ops.size() == 1;
          note(named.inner(), !is_sure ? Sort::Any
                              : named.slot >= 0
                                  ? Sort::Tensor
                                  : sort_of(lang::find_attribute_spec(
                                        ops_, ops_.find(pattern.ops[0]), named.name)));
        }
        return;
      default: all(pattern.wrapped, sort); return all(pattern.parts, sort);
    }
  }

  Sort complain(const Expr& at, std::string message) {
    if (definition_.kind == lang::Definition::Kind::Rule)
      message += ", so the rule cannot fire where this is reached";
    warnings_.push_back({lang::Severity::Warning, at.span, std::move(message)});
    return Sort::Any;
  }

  Sort expect(const Expr& expr, std::initializer_list<Sort> allowed) {
    const Sort found = infer(expr);
    if (found == Sort::Any || std::ranges::count(allowed, found) > 0) return found;
    const bool wants_value = found == Sort::Tensor && *allowed.begin() == Sort::Number;
    return complain(expr, fmt::format("expected {}, and this is {}{}", describe(*allowed.begin()),
                                      describe(found),
                                      wants_value ? " (a constant's number is its '.value')" : ""));
  }
  Sort number(const Expr& expr) { return expect(expr, {Sort::Number, Sort::Truth}); }
  Sort condition(const Expr& expr) {
    return expect(expr, {Sort::Truth, Sort::Number, Sort::Tensor});
  }

  /// `name` is compared with `field`, or is a list that may hold it.
  void check_op_name(const Expr& field, const Expr& name) {
    if (field.kind != Expr::Kind::Field || field.text != "op") return;
    for (const Expr& item : name.kind == Expr::Kind::List ? name.children : std::vector<Expr>())
      check_op_name(field, item);
    const std::string* text = name.literal.text();
    if (text && text->find('.') == std::string::npos && !ops_.find(*text))
      warnings_.push_back({lang::Severity::Warning, name.span,
                           fmt::format("there is no op '{}'", printable(*text))});
  }

  Sort equality(const Expr& expr) {
    const Sort left = infer(expr.children[0]), right = infer(expr.children[1]);
    check_op_name(expr.children[0], expr.children[1]);
    if (left == right || std::min(left, right) == Sort::Any || std::max(left, right) < Sort::Text)
      return Sort::Truth;
    warnings_.push_back({lang::Severity::Warning, expr.span,
                         fmt::format("this compares {} with {}, which are never equal",
                                     describe(left), describe(right))});
    return Sort::Truth;
  }

  Sort binary(const Expr& expr) {
    const Expr &left = expr.children[0], &right = expr.children[1];
    if (expr.op == Operator::Equal || expr.op == Operator::NotEqual) return equality(expr);
    if (expr.op == Operator::In || expr.op == Operator::NotIn) {
      infer(left);
      check_op_name(left, right);
      expect(right, {Sort::List, Sort::Text});
      return Sort::Truth;
    }
    if (expr.op != Operator::Add && expr.op != Operator::Multiply) {
      for (const Expr& side : expr.children)
        expr.op <= Operator::And ? condition(side) : number(side);
      return expr.op < Operator::Add ? Sort::Truth : Sort::Number;
    }
    const Sort first = expr.op == Operator::Add
                           ? expect(left, {Sort::Number, Sort::Truth, Sort::List, Sort::Text})
                           : expect(left, {Sort::Number, Sort::Truth, Sort::List});
    if (expr.op == Operator::Multiply || first == Sort::Number || first == Sort::Truth)
      number(right);
    else if (first == Sort::Any)
      expect(right, {Sort::Number, Sort::Truth, Sort::List, Sort::Text});
    else
      expect(right, {first});
    return first == Sort::Truth ? Sort::Number : first;
  }

  Sort builtin(const Expr& call) {
    const auto is = [&](std::initializer_list<std::string_view> names) {
      return std::ranges::count(names, call.text) > 0;
    };
    const bool on_numbers = is({"abs", "floor", "ceil", "sqrt", "exp", "log", "pow", "range"});
    for (const Expr& argument : call.children) {
      if (on_numbers)
        number(argument);
      else if (is({"len", "sum", "product", "sorted", "reversed", "is_sorted", "zip"}))
        expect(argument, {Sort::List});
      else if (is({"is_finite", "fill_of", "readers"}))
        expect(argument, {Sort::Tensor});
      else if (is({"is_float", "is_integer", "is_signed", "bits", "lowest"}))
        expect(argument, {Sort::Tensor, Sort::DType, Sort::Number});
      else
        infer(argument);
    }
    if (is({"range", "sorted", "reversed", "zip", "split"})) return Sort::List;
    if (on_numbers || is({"len", "sum", "product", "min", "max", "bits", "lowest", "readers"}))
      return Sort::Number;
    return call.text.starts_with("is_") || is({"any", "all", "known"}) ? Sort::Truth : Sort::Any;
  }

  Sort field(const Expr& expr) {
    if (expr.text == "grad") return Sort::Any;
    expect(expr.children[0], {Sort::Tensor});
    const std::string& name = expr.text;
    return name == "rank"                                             ? Sort::Number
           : name == "dtype"                                          ? Sort::DType
           : name == "op" || name == "name"                           ? Sort::Text
           : name == "shape" || name == "inputs" || name == "results" ? Sort::List
                                                                      : Sort::Any;
  }

  Sort infer(const Expr& expr) {
    using enum Expr::Kind;
    const std::vector<Expr>& children = expr.children;
    switch (expr.kind) {
      case Literal: return sort_of(expr.literal);
      case Name: return sorts_[expr.slot].value_or(Sort::Any);
      case Binary: return binary(expr);
      case BuiltinCall: return builtin(expr);
      case Field: return field(expr);
      case Not: return condition(children[0]), Sort::Truth;
      case Negate: return number(children[0]), Sort::Number;
      case If: {
        condition(children[0]);
        const Sort first = infer(children[1]);
        return infer(children[2]) == first ? first : Sort::Any;
      }
      case Index:
      case Range:
        expect(children[0], {Sort::List});
        for (const Expr& place : std::span(children).subspan(1)) number(place);
        return expr.kind == Range                                         ? Sort::List
               : children[0].kind == Field && children[0].text == "shape" ? Sort::Number
                                                                          : Sort::Any;
      case Loop:
        expect(children[1], {Sort::List});
        return children.size() > 2 ? condition(children[2]) : Sort::Any;
      default:
        for (const Expr& child : children) infer(child);
        return expr.kind == List || expr.kind == Comprehension ? Sort::List
               : expr.kind == OpCall && expr.ops[0] != "Split" ? Sort::Tensor
                                                               : Sort::Any;
    }
  }

  const lang::Definition& definition_;
  const OpSet& ops_;
  Warnings& warnings_;
  std::vector<std::optional<Sort>> sorts_;
  bool is_within_many_ = false;
};

}  // namespace

void find_type_errors(const lang::Definition& definition, const OpSet& ops, Warnings& warnings) {
  SortChecker(definition, ops, warnings).run();
}

}  // namespace rw::explain
