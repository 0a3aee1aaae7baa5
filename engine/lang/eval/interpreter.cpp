#include "engine/lang/eval/interpreter.h"

#include <algorithm>

#include "engine/base/scoped.h"
#include "engine/lang/eval/branch_log.h"
#include "engine/lang/eval/builtins.h"
#include "engine/lang/eval/conversion.h"
#include "engine/lang/eval/op_call.h"
#include "engine/lang/eval/operators.h"

namespace rw::lang {
namespace {

Datum read_field(std::string_view field, const Datum& object) {
  Value& value = object.to_value();
  if (field == "value") return contents_of(value, object.axis_rank());
  if (field == "dtype") {
    if (value.type.dtype == DType::Undefined) fail("the element type is not known");
    return value.type.dtype;
  }
  if (field == "shape" || field == "rank") {
    if (!value.type.shape) fail("the rank is not known");
    return field == "shape" ? list_of(*value.type.shape) : Datum(int64_t{value.type.rank()});
  }
  const Node* node = value.producer();
  if (field == "name") return node && !node->name.empty() ? node->name : value.name;
  if (!node) return Datum::None{};
  if (field == "op") return Datum::name_of(node->op);
  if (field == "results") return list_of(node->outputs());
  return field == "inputs" ? list_of(node->inputs()) : Datum(node->attributes);
}

Datum read_entry(std::string_view table, const Datum& object, const Datum& key, const OpSet& ops) {
  if (!key.text()) fail("expected a string, found {}", to_string(key));
  const Node* node = object.to_value().producer();
  if (node && table == "attrs") return read_attribute(ops, *node, *key.text());
  if (!node || !node->notes) return Datum::None{};
  for (const auto& [name, text] : node->notes->metadata) {
    if (name == *key.text()) return text;
  }
  return Datum::None{};
}

Datum item_at(const Datum::List& items, int64_t index) {
  if (index < -std::ssize(items) || index >= std::ssize(items)) {
    fail("index {} is outside a list of {}", index, items.size());
  }
  return items[index < 0 ? index + std::ssize(items) : index];
}

Datum items_between(const Datum::List& items, const Datum& from, const Datum& to) {
  const int64_t size = std::ssize(items);
  const auto place = [&](const Datum& bound, int64_t fallback) {
    const int64_t index = bound.is_none() ? fallback : bound.to_integer();
    return std::clamp<int64_t>(index < 0 ? index + size : index, 0, size);
  };
  const int64_t first = place(from, 0);
  return Datum::List(items.begin() + first, items.begin() + std::max(first, place(to, size)));
}

std::span<const Datum> unpack(const Datum& datum, size_t count) {
  if (count == 1) return {&datum, 1};
  if (!datum.list() || datum.list()->size() != count)
    fail("expected {} values, found {}", count, to_string(datum));
  return *datum.list();
}

void assign(const Expr& target, Datum datum, Frame& frame) {
  const Expr& name = target.kind == Expr::Kind::Spread ? target.children[0] : target;
  if (name.slot >= 0) cell(frame, name.slot) = std::move(datum);
}

/// A loop's names must not outlive it: they may hold nodes of a draft that is then dropped.
class LoopNames {
 public:
  LoopNames(std::span<const Expr> names, const Datum& item, Frame& frame)
      : names_(names), frame_(frame) {
    const std::span<const Datum> values = unpack(item, names.size());
    for (size_t i = 0; i < names.size(); ++i) assign(names[i], values[i], frame);
  }
  LoopNames(const LoopNames&) = delete;
  LoopNames& operator=(const LoopNames&) = delete;
  ~LoopNames() {
    for (const Expr& name : names_) assign(name, {}, frame_);
  }

 private:
  std::span<const Expr> names_;
  Frame& frame_;
};

}  // namespace

void Interpreter::run_out() const {
  const std::string where = function_ ? fmt::format(" in '{}'", function_->name) : "";
  throw BudgetError(current_->span,
                    depth_ > kMaxDepth
                        ? fmt::format("evaluation nests more than {} deep{}", kMaxDepth, where)
                        : fmt::format("evaluation takes more than {} steps{}", kMaxSteps, where));
}

bool Interpreter::settle(std::optional<bool> outcome) {
  if (!outcome && !open_) open_ = current_;
  return outcome.value_or(false);
}

Datum Interpreter::evaluate(const Expr& expr, Frame& frame, size_t results) {
  const Scoped none_open(open_, nullptr);
  try {
    Datum result = visit(expr, frame, results);
    if (!open_) return result;
  } catch (const EvaluationError&) {
    if (!open_) throw;
  }
  throw EvaluationError(open_->span, "this can be neither proved nor refuted");
}

std::optional<bool> Interpreter::decide(const Expr& condition, Frame& frame) {
  const Scoped none_open(open_, nullptr);
  const Datum truth = visit(condition, frame);
  last_open_ = open_;
  if (open_) return std::nullopt;
  try {
    return truth.to_bool();
  } catch (const Error& error) {
    throw EvaluationError(condition.span, error.what());
  }
}

std::optional<bool> Interpreter::prove(const Expr& condition, Frame& frame) {
  if (condition.kind == Expr::Kind::Not) {
    const std::optional<bool> inner = prove(condition.children[0], frame);
    return inner ? std::optional(!*inner) : std::nullopt;
  }
  if (condition.kind == Expr::Kind::Binary && condition.op <= Operator::And) {
    const bool decisive = condition.op == Operator::Or;
    const std::optional<bool> left = prove(condition.children[0], frame);
    if (left == decisive) return left;
    const std::optional<bool> right = prove(condition.children[1], frame);
    return left || right == decisive ? right : std::nullopt;
  }
  try {
    return decide(condition, frame);
  } catch (const EvaluationError&) {
    return std::nullopt;
  }
}

Datum::List Interpreter::evaluate_let(const Clause& let, Frame& frame) {
  const bool spread = let.targets.back().kind == Expr::Kind::Spread;
  const size_t count = let.targets.size();
  // Inside a function, an open comparison is the caller's to deal with.
  const Datum all = depth_ > 0 ? visit(let.values[0], frame, spread ? 0 : count)
                               : evaluate(let.values[0], frame, spread ? 0 : count);
  try {
    if (!spread) {
      const std::span<const Datum> values = unpack(all, count);
      return {values.begin(), values.end()};
    }
    const Datum::List& list = all.to_list();
    Datum::List values;
    for (size_t i = 0; i + 1 < count; ++i) values.push_back(item_at(list, static_cast<int64_t>(i)));
    values.push_back(items_between(list, std::ssize(values), Datum::None{}));
    return values;
  } catch (const Error& error) {
    throw EvaluationError(let.span, error.what());
  }
}

void Interpreter::run_let(const Clause& let, Frame& frame) {
  Datum::List values = evaluate_let(let, frame);
  for (size_t i = 0; i < values.size(); ++i) assign(let.targets[i], std::move(values[i]), frame);
}

Datum Interpreter::run_body(const Definition& definition, Frame& frame, size_t results) {
  for (const Clause& clause : definition.clauses) {
    if (clause.kind == Clause::Kind::Let) run_let(clause, frame);
  }
  const std::vector<Expr>& outputs = definition.clauses.back().values;
  const auto output = [&](const Expr& expr, size_t count) {
    return depth_ > 0 ? visit(expr, frame, count) : evaluate(expr, frame, count);
  };
  if (outputs.size() == 1) return output(outputs[0], results);
  Datum::List all;
  for (const Expr& expr : outputs) all.push_back(output(expr, 1));
  return all;
}

Datum Interpreter::visit(const Expr& expr, Frame& frame, size_t results) {
  if (expr.kind == Expr::Kind::Literal) return expr.literal;
  if (expr.kind == Expr::Kind::Name) {
    const Datum& bound = cell(frame, expr.slot);
    return bound.is_bound() ? bound : Datum(Datum::None{});
  }
  const Scoped deeper(depth_, depth_ + 1);
  const Scoped here(current_, &expr);
  charge(1);
  try {
    return dispatch(expr, frame, results);
  } catch (const EvaluationError&) {
    throw;
  } catch (const BudgetError&) {
    throw;
  } catch (const Error& error) {
    throw EvaluationError(expr.span, error.what());
  }
}

Datum Interpreter::dispatch(const Expr& expr, Frame& frame, size_t results) {
  using enum Expr::Kind;
  const auto child = [&](size_t index) { return visit(expr.children[index], frame); };
  switch (expr.kind) {
    case Wildcard: return Datum::None{};
    case List: return items(expr.children, frame);
    case Comprehension: {
      Datum::List all;
      loop(expr, 1, frame, all);
      return all;
    }
    case If:
      return visit(expr.children[BranchLog::note(expr, child(0).to_bool()) ? 1 : 2], frame,
                   results);
    case Not: return Datum(!child(0).to_bool());
    case Negate: return calculate(Operator::Multiply, child(0), int64_t{-1});
    case Binary: return binary(expr, frame);
    case Field:
      if (expr.text == "grad" && gradient_of) return gradient_of(child(0));
      return read_field(expr.text, child(0));
    case Entry: return read_entry(expr.text, child(0), child(1), builder_.ops());
    case Index: return index(expr, frame);
    case Range: {
      Datum part = items_between(child(0).to_list(), child(1), child(2));
      charge(std::ssize(*part.list()));
      return part;
    }
    case Count: {
      const auto counts = [&](const Node* node) {
        return std::ranges::count(expr.ops, node->op) > 0;
      };
      return int64_t{std::ranges::count_if(builder_.graph().sorted_nodes(), counts)};
    }
    case BuiltinCall:
      if (!expr.builtin->call) return Datum(prove(expr.children[0], frame) == true);
      return call_builtin(*expr.builtin, *this, items(expr.children, frame));
    case FunctionCall: return call_function(expr, frame, results);
    default: return call_op(expr, frame, results);
  }
}

Datum Interpreter::index(const Expr& expr, Frame& frame) {
  const Expr& list = expr.children[0];
  const int64_t place = visit(expr.children[1], frame).to_integer();
  // `x.shape[i]` is common enough to go without its list.
  if (list.kind == Expr::Kind::Field && list.text == "shape" &&
      list.children[0].kind == Expr::Kind::Name) {
    const Value* value = cell(frame, list.children[0].slot).value();
    const int rank = value ? value->type.rank() : -1;
    if (place >= -rank && place < rank)
      return (*value->type.shape)[place < 0 ? place + rank : place];
  }
  return item_at(visit(list, frame).to_list(), place);
}

Datum::List Interpreter::items(std::span<const Expr> exprs, Frame& frame, size_t room) {
  Datum::List all;
  all.reserve(std::max(exprs.size(), room));
  for (const Expr& expr : exprs) {
    if (expr.kind != Expr::Kind::Spread) {
      all.push_back(visit(expr, frame));
      continue;
    }
    const Datum spread = visit(expr.children[0], frame, 0);
    charge(std::ssize(spread.to_list()));
    all.insert(all.end(), spread.list()->begin(), spread.list()->end());
  }
  return all;
}

void Interpreter::loop(const Expr& comprehension, size_t level, Frame& frame, Datum::List& into) {
  if (level == comprehension.children.size()) {
    into.push_back(visit(comprehension.children[0], frame));
    return;
  }
  const Scoped deeper(depth_, depth_ + 1);
  const std::vector<Expr>& parts = comprehension.children[level].children;
  const std::vector<Expr>& names = parts[0].children;
  const Datum source = visit(parts[1], frame);
  if (into.empty()) into.reserve(source.to_list().size());
  for (const Datum& item : source.to_list()) {
    charge(1);
    const LoopNames bound(names, item, frame);
    if (parts.size() == 2 || visit(parts[2], frame).to_bool())
      loop(comprehension, level + 1, frame, into);
  }
}

Datum Interpreter::binary(const Expr& expr, Frame& frame) {
  const Datum left = visit(expr.children[0], frame);
  if (expr.op == Operator::And || expr.op == Operator::Or) {
    const bool settled = left.to_bool() == (expr.op == Operator::Or);
    return Datum((settled ? left : visit(expr.children[1], frame)).to_bool());
  }
  const Datum right = visit(expr.children[1], frame);
  for (const Datum* side : {&left, &right}) {
    charge(side->list() ? std::ssize(*side->list()) : side->text() ? std::ssize(*side->text()) : 0);
  }
  if (expr.op < Operator::Add) return Datum(settle(compare(expr.op, left, right)));
  Datum result = calculate(expr.op, left, right);
  if (expr.op == Operator::Multiply && result.list()) charge(std::ssize(*result.list()));
  return result;
}

Datum Interpreter::call_function(const Expr& call, Frame& frame, size_t results) {
  const Definition& function = *call.callee;
  Frame inner = items(call.children, frame, function.variables.size());
  if (inner.size() != function.parameters.size()) {
    fail("'{}' takes {} arguments, found {}", function.name, function.parameters.size(),
         inner.size());
  }
  inner.resize(function.variables.size());
  const Scoped inside(function_, &function);
  return run_body(function, inner, results);
}

Datum Interpreter::call_op(const Expr& call, Frame& frame, size_t results) {
  constexpr int64_t kStepsPerNode = 100;
  charge(kStepsPerNode);
  std::span<const Expr> arguments = call.children;
  std::optional<OpCall> pending;
  if (call.kind == Expr::Kind::OpCall) {
    pending.emplace(builder_, call.ops[0]);
  } else {
    const Datum head = visit(arguments[0], frame);
    arguments = arguments.subspan(1);
    if (call.kind == Expr::Kind::DynamicCall) {
      if (!head.text()) fail("expected an op, found {}", to_string(head));
      pending.emplace(builder_, *head.text());
    } else {
      const Node* node = head.to_value().producer();
      if (!node) fail("{} is not the result of an op", to_string(head));
      pending.emplace(builder_, *node);
    }
  }
  for (const Expr& argument : arguments) {
    if (argument.kind == Expr::Kind::Keyword) {
      pending->set(argument.text, visit(argument.children[0], frame));
    } else if (argument.kind == Expr::Kind::Spread) {
      pending->spread(visit(argument.children[0], frame, 0));
    } else {
      pending->add_input(visit(argument, frame));
    }
  }
  const std::vector<Value*> values = pending->build(results);
  return results == 1 ? Datum(values[0]) : list_of(values);
}

}  // namespace rw::lang
