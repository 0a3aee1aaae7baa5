#include "verify/rules/instances/generator.h"

#include "engine/base/scoped.h"
#include "engine/lang/analysis.h"
#include "engine/lang/eval/conversion.h"
#include "runtime/backends/reference/evaluator.h"

namespace rw::verify {
namespace {

constexpr int kMaxGeneratorSteps = 600, kMaxGeneratorDepth = 60;

bool is_plain_number(const lang::Datum& datum) {
  const auto* integer = datum.as<lang::Datum::Integer>();
  return datum.as<double>() || (integer && integer->dim.is_constant());
}

}  // namespace

void Generator::generate(const lang::Definition& rule) {
  rule_ = &rule;
  draft_.outputs.clear();
  const uint32_t first_node = draft_.graph.node_id_limit();
  Scope& scope = scopes_.emplace_back(Scope{lang::Frame(rule.variables.size())});
  Value* root = lines(rule, scope, {});
  if (!root) fail("no root");
  draft_.outputs.insert(draft_.outputs.begin(), root);
  // Whatever the lines name must stay alive. Abandoned attempts are named by nothing.
  for (const lang::Clause& clause : rule.clauses) {
    for (const Pattern& target : clause.receivers) {
      const int slot = target.without_spread().slot;
      if (clause.kind != lang::Clause::Kind::Match || slot < 0) continue;
      const Datum& datum = scope.frame[slot];
      for (const Datum& one : datum.list() ? *datum.list() : Datum::List{datum}) {
        Value* value = one.value();
        const bool built = value && value->producer() && value->producer()->id() >= first_node;
        if (built && (value->uses().empty() || sampler_.chance(0.1)))
          draft_.outputs.push_back(value);
      }
    }
  }
  // A rule may need the results that it does not replace to be unread.
  if (draft_.outputs.size() > 1 && sampler_.chance(0.15))
    draft_.outputs = {sampler_.pick(draft_.outputs)};
}

Value* Generator::lines(const lang::Definition& definition, Scope& scope, const TypeHint& hint) {
  const lang::Clause& root = lang::root_clause(definition);
  const std::span<const lang::Clause> others(definition.clauses.data(), &root);
  for (const lang::Clause& other : others) {
    for (const Pattern& target : other.receivers) {
      const int slot = target.without_spread().slot;
      if (slot >= 0) pending_[&lang::cell(scope.frame, slot)] = {nullptr, &other, &scope};
    }
  }
  const auto build_others = [&] {
    for (const lang::Clause& other : others) {
      const int slot = other.receivers.empty() ? -1 : other.receivers[0].without_spread().slot;
      if (slot >= 0 && lang::cell(scope.frame, slot).is_bound()) continue;
      Value* result = line(other, scope, {});
      if (result && slot < 0) draft_.outputs.push_back(result);
    }
  };
  const bool in_order = sampler_.chance(0.5);
  if (in_order) build_others();
  Value* result = line(root, scope, hint);
  if (!in_order) build_others();
  return result;
}

Value* Generator::line(const lang::Clause& clause, Scope& scope, const TypeHint& hint) {
  const Pattern* pattern = &*clause.pattern;
  const std::vector<Pattern>& targets = clause.receivers;
  if (pattern->kind == Pattern::Kind::Each) return each(clause, scope, hint);
  const bool spread = !targets.empty() && targets.back().kind == Pattern::Kind::Spread;
  if (targets.size() < 2 && !spread) {
    Value* result = operand(*pattern, scope, hint);
    if (!targets.empty()) bind(targets[0], scope, result);
    return result;
  }
  while (pattern->kind == Pattern::Kind::Shared || pattern->kind == Pattern::Kind::Typed ||
         pattern->kind == Pattern::Kind::Alternatives) {
    const bool several = pattern->kind == Pattern::Kind::Alternatives;
    pattern =
        several ? &pattern->parts[sampler_.below(std::ssize(pattern->parts))] : &pattern->inner();
  }
  Value* first =
      pattern->kind == Pattern::Kind::Op
          ? node(*pattern, scope, {}, targets.size() + (spread ? sampler_.between(0, 2) : 0))
          : operand(*pattern, scope, hint);
  if (!first || !first->producer()) fail("no node");
  const std::span<Value* const> results = first->producer()->outputs();
  for (size_t i = 0; i < std::min(targets.size(), results.size()); ++i) {
    bind(targets[i], scope,
         targets[i].kind == Pattern::Kind::Spread ? lang::list_of(results.subspan(i)) : results[i]);
  }
  return first;
}

Value* Generator::each(const lang::Clause& clause, Scope& scope, const TypeHint& hint) {
  const Pattern& pattern = *clause.pattern;
  const bool counted =
      clause.receivers.size() > 1 && clause.receivers.back().kind != Pattern::Kind::Spread;
  std::vector<int> listed;
  std::ranges::copy_if(pattern.written->slots, std::back_inserter(listed),
                       [&](int slot) { return !lang::cell(scope.frame, slot).is_bound(); });
  Datum::List results;
  const Scoped fresh(seed_match_, seed_match_);
  for (int64_t left = counted ? std::ssize(clause.receivers) : sampler_.one_of({1, 2, 2, 2, 3});
       left > 0; --left) {
    for (const int slot : listed) lang::cell(scope.frame, slot) = {};
    results.emplace_back(operand(pattern.inner(), scope, hint));
    if (!results.back().value()) fail("no member");
    if (!counted) draft_.outputs.push_back(results.back().value());
    seed_match_ = nullptr;
  }
  for (size_t i = 0; i < clause.receivers.size(); ++i)
    bind(clause.receivers[i], scope, counted ? results[i] : Datum(results));
  return results[0].value();
}

Value* Generator::operand(const Pattern& pattern, Scope& scope, TypeHint hint) {
  spend();
  const Scoped deeper(depth_, depth_ + 1);
  const std::vector<Pattern>& parts = pattern.parts;
  switch (pattern.kind) {
    case Pattern::Kind::Computed: return literal(fit_computed(pattern, scope, {}), hint);
    case Pattern::Kind::Name: return named(pattern, scope, hint);
    case Pattern::Kind::Op: return node(pattern, scope, hint, 0);
    case Pattern::Kind::Call: return call(pattern, scope, hint);
    case Pattern::Kind::Typed: return typed(pattern, scope, hint);
    case Pattern::Kind::Const:
      hint.is_constant = true;
      return operand(pattern.inner(), scope, hint);
    case Pattern::Kind::Alternatives:
      return operand(parts[choose(pattern, scope, Choice::Kind::Alternative, parts.size())], scope,
                     hint);
    case Pattern::Kind::Optional: {
      const Datum known = pattern.inner().kind == Pattern::Kind::Name
                              ? lang::cell(scope.frame, pattern.inner().slot)
                              : Datum();
      if (known.is_bound() || choose(pattern, scope, Choice::Kind::Presence, 2) == 1)
        return operand(pattern.inner(), scope, hint);
      if (pattern.inner().kind == Pattern::Kind::Name) bind(pattern.inner(), scope, Datum::None{});
      return nullptr;
    }
    case Pattern::Kind::Bind: {
      const int slot = pattern.label().slot;
      if (slot >= 0 && lang::cell(scope.frame, slot).value())
        return named(pattern.label(), scope, hint);
      Value* value = operand(pattern.inner(), scope, hint);
      bind(pattern.label(), scope, value);
      return value;
    }
    case Pattern::Kind::Shared: {
      Value* value = operand(pattern.inner(), scope, hint);
      if (value && sampler_.chance(0.2)) draft_.outputs.push_back(value);
      return value;
    }
    case Pattern::Kind::List: {
      const std::vector<int64_t> numbers = hint.contents ? hint.contents.integers() : Ints();
      return literal(fit_list(pattern, scope, {numbers.begin(), numbers.end()}), hint);
    }
    default: return leaf(pattern, scope, hint);
  }
}

Value* Generator::named(const Pattern& name, Scope& scope, const TypeHint& hint) {
  Datum& cell = lang::cell(scope.frame, name.slot);
  if (cell.is_bound()) return literal(cell, hint);
  const auto found = pending_.find(&cell);
  if (found == pending_.end()) {
    bind(cell, leaf(name, scope, hint));
  } else if (const Pending pending = found->second; pending.line) {
    line(*pending.line, *pending.scope, hint);
  } else {
    bind(cell, operand(*pending.pattern, *pending.scope, hint));
  }
  return cell.value();
}

Value* Generator::leaf(const Pattern& pattern, Scope& scope, TypeHint hint) {
  const auto suits = [&](const Value* value) {
    return value && (!hint.is_constant || value->is_constant) &&
           (!hint.is_exact || value->type == hint.type);
  };
  const bool filled = hint.is_constant && !hint.contents && scope.number && sampler_.chance(0.85);
  const Datum* given = filled ? nullptr : from_seed_match(pattern, scope);
  if (given && suits(given->value())) return given->value();
  if (!leaves_.empty() && !hint.contents && !filled && sampler_.chance(0.04)) {
    if (Value* duplicate = sampler_.pick(leaves_); suits(duplicate)) return duplicate;
  }
  if (hint.type.dtype == DType::Undefined) hint.type.dtype = sampler_.dtype(kAnyDType);
  if (!hint.type.shape) hint.type.shape = sampler_.shape();
  if (filled) return literal(*scope.number, hint);
  hint.is_constant |= sampler_.chance(0.04);
  return leaves_.emplace_back(add_hinted_leaf(hint, std::string(pattern.name), draft_, sampler_));
}

/// A number matches a constant of any shape, so it takes the hinted one at times.
Value* Generator::literal(const Datum& datum, const TypeHint& hint) {
  if (datum.value() || datum.is_none()) return datum.value();
  const bool typed = hint.type.dtype != DType::Undefined;
  Value* value =
      lang::build_literal(builder_, datum, typed ? hint.type.dtype : sampler_.dtype(kAnyDType));
  if (datum.list() || !value->is_constant || !hint.type.shape) return value;
  if (!hint.is_exact && !hint.contents && sampler_.chance(0.8)) return value;
  const Type type = hint.contents && !hint.is_exact
                        ? Type{value->type.dtype, Shape(hint.type.rank(), 1)}
                        : Type{value->type.dtype, hint.type.shape};
  const std::vector<Tensor> operands{value->tensor, Tensor::list(draft_.sizes_of(type))};
  if (element_count(operands[1].integers()) > 1 << 12) return value;
  return builder_.constant(reference_evaluator().evaluate("Expand", operands, {}, 1)[0]);
}

Value* Generator::typed(const Pattern& pattern, Scope& scope, const TypeHint& hint) {
  const Pattern& type =
      pattern.parts[choose(pattern, scope, Choice::Kind::Alternative, pattern.parts.size())];
  const Pattern* inner = &pattern.inner();
  while (inner->kind == Pattern::Kind::Const) inner = &inner->inner();
  const bool is_known =
      inner->kind == Pattern::Kind::Name && lang::cell(scope.frame, inner->slot).is_bound();
  const bool is_free = inner->kind == Pattern::Kind::Name || inner->kind == Pattern::Kind::Wildcard;
  for (int attempt = 0; attempt < (is_known ? 1 : 3); ++attempt) {
    const size_t mark = bound_.size();
    const Scoped again(retry_, retry_ + attempt);
    TypeHint shaped = hint;
    if (!is_known) shaped.type = fit_type(type, scope, hint.type);
    shaped.is_exact |= type.shape().kind != Pattern::Kind::Wildcard;
    if (!is_free && sampler_.chance(0.5)) undo(mark);
    Value* value = operand(pattern.inner(), scope, shaped);
    const Scoped as_it_is(seed_match_, nullptr);
    if (!value || fit_type(type, scope, value->type) == value->type) return value;
    undo(mark);
  }
  fail("the type does not fit");
}

Value* Generator::call(const Pattern& pattern, Scope& scope, const TypeHint& hint) {
  const lang::Definition& callee = *pattern.callee;
  for (int attempt = 0;; ++attempt) {
    const size_t mark = bound_.size();
    const Scoped again(retry_, retry_ + attempt);
    Scope& inner = scopes_.emplace_back(Scope{lang::Frame(callee.variables.size()),
                                              path_through(scope.path, pattern), scope.number});
    for (size_t i = 0; i < pattern.parts.size(); ++i) {
      const Pattern& argument = pattern.parts[i];
      Datum given;
      if (argument.kind == Pattern::Kind::Name) {
        inner.frame[i] = Datum::Alias{&lang::cell(scope.frame, argument.slot)};
      } else if (argument.kind == Pattern::Kind::Computed) {
        given = fit_computed(argument, scope, {});
        if (callee.parameters[i].is_given) inner.frame[i] = given;
      }
      if (!inner.frame[i].is_bound()) pending_[&inner.frame[i]] = {&argument, nullptr, &scope};
      if (given.is_bound() || lang::cell(inner.frame, static_cast<int>(i)).is_bound()) {
        const Datum& known =
            given.is_bound() ? given : lang::cell(inner.frame, static_cast<int>(i));
        if (is_plain_number(known)) inner.number = known.to_number();
      }
    }
    Value* result = lines(callee, inner, hint);
    if (passes_guards(callee, inner) || attempt == 5) return result;
    undo(mark);
  }
}

/// Also runs the `let` lines, whose names the caller may read.
bool Generator::passes_guards(const lang::Definition& pattern, Scope& scope) {
  try {
    for (const lang::Clause& clause : pattern.clauses) {
      if (clause.kind == lang::Clause::Kind::Where &&
          interpreter_.decide(clause.values[0], scope.frame) != true)
        return false;
      if (clause.kind != lang::Clause::Kind::Let) continue;
      const Datum::List values = interpreter_.evaluate_let(clause, scope.frame);
      for (size_t i = 0; i < values.size(); ++i) bind(clause.receivers[i], scope, values[i]);
    }
  } catch (const lang::EvaluationError&) {
    return false;
  }
  return true;
}

/// A dim, attribute or element type that the pattern admits, and that is `suggested` if it can be.
lang::Datum Generator::fit(const Pattern& pattern, Scope& scope, Datum suggested) {
  spend();
  const std::vector<Pattern>& parts = pattern.parts;
  switch (pattern.kind) {
    case Pattern::Kind::Computed: return fit_computed(pattern, scope, suggested);
    case Pattern::Kind::Alternatives:
      return fit(parts[choose(pattern, scope, Choice::Kind::Alternative, parts.size())], scope,
                 suggested);
    case Pattern::Kind::Bind:
      return fit(pattern.label(), scope, fit(pattern.inner(), scope, suggested));
    case Pattern::Kind::List:
      return fit_list(pattern, scope, suggested.list() ? *suggested.list() : Datum::List());
    default: break;
  }
  Datum* cell =
      pattern.kind == Pattern::Kind::Name ? &lang::cell(scope.frame, pattern.slot) : nullptr;
  if (cell && cell->is_bound()) return *cell;
  if (const auto pending = pending_.find(cell);
      pending != pending_.end() && pending->second.pattern) {
    suggested = fit(*pending->second.pattern, *pending->second.scope, suggested);
  } else if (const Datum* given = from_seed_match(pattern, scope); given && !given->value()) {
    suggested = *given;
  }
  if (cell) bind(*cell, suggested);
  return suggested;
}

lang::Datum Generator::fit_list(const Pattern& list, Scope& scope, const Datum::List& suggested) {
  const int64_t open = std::ranges::count_if(list.parts, &Pattern::is_run);
  int64_t spare = std::ssize(suggested) - (std::ssize(list.parts) - open);
  // Where the lengths differ, the ends line up, as in broadcasting.
  int64_t place = open == 0 || spare < 0 ? spare : 0, open_left = open;
  const auto next = [&]() -> Datum {
    const int64_t at = place++;
    return at >= 0 && at < std::ssize(suggested) ? suggested[at] : sampler_.size();
  };
  Datum::List items;
  for (const Pattern& item : list.parts) {
    if (!item.is_run()) {
      items.push_back(fit(item, scope, next()));
      continue;
    }
    Datum::List run(spare <= 0 ? 0 : --open_left == 0 ? spare : sampler_.between(0, spare));
    std::ranges::generate(run, next);
    spare -= std::ssize(run);
    const Datum fitted = item.kind == Pattern::Kind::Rest ? run : fit(item.inner(), scope, run);
    items.insert(items.end(), fitted.to_list().begin(), fitted.to_list().end());
  }
  return items;
}

/// Names that nothing has bound yet are taken for dims, and tried until the value is `suggested`.
lang::Datum Generator::fit_computed(const Pattern& pattern, Scope& scope, const Datum& suggested) {
  const lang::Expr& expr = *pattern.written;
  const size_t mark = bound_.size();
  for (int attempt = 0;; ++attempt) {
    lang::for_each_expr(expr, [&](const lang::Expr& part) {
      const bool is_read =
          part.kind == lang::Expr::Kind::Name && std::ranges::count(expr.slots, part.slot) > 0;
      if (is_read && !lang::cell(scope.frame, part.slot).is_bound())
        fit(lang::make_pattern(part), scope,
            attempt == 0 ? sampler_.size() : sampler_.between(1, 4));
    });
    interpreter_.restart();
    Datum value = interpreter_.evaluate(expr, scope.frame);
    if (bound_.size() == mark || attempt == 6 || !suggested.is_bound() ||
        compare_equal(value, suggested) == true)
      return value;
    undo(mark);
  }
}

Type Generator::fit_type(const Pattern& type, Scope& scope, Type suggested) {
  const Pattern &dtype = type.dtype(), &shape = type.shape();
  if (dtype.kind != Pattern::Kind::Wildcard) {
    const bool open = suggested.dtype == DType::Undefined;
    suggested.dtype =
        fit(dtype, scope, open ? sampler_.dtype(kAnyDType) : suggested.dtype).to_dtype();
  }
  if (shape.kind == Pattern::Kind::Wildcard) return suggested;
  const Datum dims =
      fit(shape, scope, lang::list_of(suggested.shape ? *suggested.shape : sampler_.shape()));
  suggested.shape.emplace();
  for (const Datum& dim : dims.to_list()) suggested.shape->push_back(dim.to_dim());
  return suggested;
}

int Generator::choose(const Pattern& at, const Scope& scope, Choice::Kind kind, size_t ways) {
  if (ways == 1) return 0;
  const auto drawn = static_cast<int>(sampler_.below(static_cast<int64_t>(ways)));
  if (!seed_match_ || sampler_.chance(covered_.contains({&at, kind, drawn}) ? 0.12 : 0.5))
    return drawn;
  for (int way = 0; way < static_cast<int>(ways); ++way) {
    if (seed_match_->choices.contains({scope.path, {&at, kind, way}})) return way;
  }
  return drawn;
}

const lang::Datum* Generator::from_seed_match(const Pattern& part, const Scope& scope) {
  if (!seed_match_ ||
      sampler_.chance(retry_ > 0 ? 0.5 : 1.5 / static_cast<double>(seed_match_->subjects.size())))
    return nullptr;
  return seed_match_->subject(scope.path, part);
}

void Generator::bind(Datum& cell, Datum datum) {
  if (cell.is_bound()) return;
  cell = std::move(datum);
  bound_.push_back(&cell);
}

void Generator::bind(const Pattern& target, Scope& scope, Datum datum) {
  const int slot = target.without_spread().slot;
  if (slot >= 0) bind(lang::cell(scope.frame, slot), std::move(datum));
}

void Generator::undo(size_t mark) {
  for (; bound_.size() > mark; bound_.pop_back()) *bound_.back() = {};
}

void Generator::spend() {
  if (++steps_ > kMaxGeneratorSteps || depth_ > kMaxGeneratorDepth)
    throw lang::BudgetError(rule_->name_span, "the generator gave up");
}

}  // namespace rw::verify
