// The matcher's steps for the lines of a rule or pattern, and for calls of patterns.

#include <algorithm>

#include "engine/base/scoped.h"
#include "engine/lang/analysis.h"
#include "engine/rewrite/match/matcher.h"
#include "engine/rewrite/match/root_search.h"

namespace rw::rewrite {
namespace {

constexpr int kMaxCallsWithoutNode = 250;

/// The value that one of the line's names is already bound to.
Value* bound_result(const lang::Clause& line, lang::Frame& frame) {
  for (const lang::Pattern& target : line.receivers) {
    const int slot = target.without_spread().slot;
    if (slot < 0) continue;
    const lang::Datum& bound = lang::cell(frame, slot);
    if (bound.value()) return bound.value();
    if (bound.list() && !bound.list()->empty()) return bound.list()->front().value();
  }
  return nullptr;
}

}  // namespace

bool Matcher::match_call(const Pattern& call, Subject subject, Frame& frame, Next next) {
  const lang::Definition& pattern = *call.callee;
  if (calls_without_node_ > kMaxCallsWithoutNode) {
    throw lang::BudgetError(call.span,
                            fmt::format("'{}' calls itself without matching a node", pattern.name));
  }
  const Scoped called(calls_without_node_, calls_without_node_ + 1);
  Frame inner(pattern.variables.size());
  for (size_t i = 0; i < call.parts.size(); ++i) {
    const Pattern& written = call.parts[i];
    const Pattern& argument = written.kind == Pattern::Kind::Optional ? written.inner() : written;
    if (argument.kind == Pattern::Kind::Name) {
      inner[i] = Datum::Alias{&lang::cell(frame, argument.slot)};
    } else if (argument.kind == Pattern::Kind::Computed && pattern.parameters[i].is_given) {
      try {
        inner[i] = interpreter_.evaluate(*argument.written, frame);
      } catch (const lang::EvaluationError& error) {
        return refuse(Miss::Cause::Evaluation, error.span,
                      [&] { return std::string(error.what()); });
      }
    }
  }
  return match_lines(pattern, subject, inner, [&] {
    return run_guards(pattern, inner, [&] { return match_arguments(call, 0, inner, frame, next); });
  });
}

bool Matcher::match_arguments(const Pattern& call, size_t index, Frame& inner, Frame& frame,
                              Next next) {
  if (index == call.parts.size()) return next();
  const auto then_rest = [&] { return match_arguments(call, index + 1, inner, frame, next); };
  const Datum& bound = inner[index];
  if (bound.as<Datum::Alias>() || !bound.is_bound() || call.callee->parameters[index].is_given)
    return then_rest();
  return match(call.parts[index], {bound, bound.value() != nullptr}, frame, then_rest);
}

bool Matcher::match_lines(const lang::Definition& definition, Subject subject, Frame& frame,
                          Next next) {
  const lang::Clause& root = lang::root_clause(definition);
  if (&root == definition.clauses.data()) return match_line(root, subject, frame, next);
  return match_line(root, subject, frame, [&] {
    std::vector<const lang::Clause*> lines;
    for (const lang::Clause* line = &root; line != definition.clauses.data();)
      lines.push_back(--line);
    return match_other_lines(lines, frame, next);
  });
}

bool Matcher::match_other_lines(std::vector<const lang::Clause*>& lines, Frame& frame, Next next) {
  if (lines.empty()) return next();
  // A line whose result is known has one candidate; one with a known operand has few.
  auto best = std::ranges::find_if(lines, [&](auto* line) { return bound_result(*line, frame); });
  if (best == lines.end())
    best = std::ranges::find_if(
        lines, [&](auto* line) { return !anchors(*line->pattern, frame).empty(); });
  if (best == lines.end()) best = lines.begin();
  const lang::Clause& line = **best;
  std::vector<const lang::Clause*> others = lines;
  others.erase(others.begin() + (best - lines.begin()));
  const auto then_others = [&] { return match_other_lines(others, frame, next); };

  if (line.pattern->kind == Pattern::Kind::Each)
    return match_other_each(line, bound_result(line, frame), frame, then_others);
  const auto match_at = [&](Value* value) {
    return match_line(line, {value, true}, frame, then_others);
  };
  if (Value* known = bound_result(line, frame)) {
    const bool several =
        line.receivers.size() > 1 || line.receivers[0].kind == Pattern::Kind::Spread;
    return match_at(several && known->producer() ? known->producer()->output() : known);
  }
  return std::ranges::any_of(candidates(*line.pattern, frame),
                             [&](const Node* node) { return match_at(node->output()); }) ||
         refuse(Miss::Cause::Op, line.span, [] { return std::string("no node fits this line"); });
}

bool Matcher::match_line(const lang::Clause& line, Subject subject, Frame& frame, Next next) {
  const Pattern& pattern = *line.pattern;
  if (pattern.kind == Pattern::Kind::Each) return match_each(line, subject, frame, next);
  const auto then_pattern = [&] { return match(pattern, subject, frame, next); };
  if (line.receivers.empty()) return then_pattern();
  const bool spread = line.receivers.back().kind == Pattern::Kind::Spread;
  if (line.receivers.size() == 1 && !spread)
    return match(line.receivers[0], subject, frame, then_pattern);

  const Node* node = subject.datum.value() ? subject.datum.value()->producer() : nullptr;
  if (!node) return match(pattern, subject, frame, [] { return false; });
  Datum::List results(node->outputs().begin(), node->outputs().end());
  // Optional results may be absent or go unnamed, but the parts of a Split must all be named.
  const Schema* schema = interpreter_.builder().ops().find(node->op);
  const bool variadic = schema && schema->outputs.back().arity == Formal::Arity::Variadic;
  if (!spread && !variadic) results.resize(line.receivers.size(), Datum::None{});
  return match_items(line.receivers, results, frame, then_pattern) ||
         refuse(Miss::Cause::Op, line.span, [&] {
           return fmt::format("expected {} results, found {} with {}", line.receivers.size(),
                              describe(*node), node->outputs().size());
         });
}

std::vector<Node*> Matcher::candidates(const Pattern& pattern, Frame& frame) {
  return find_roots(pattern, frame, interpreter_.builder().graph(), node_limit_, worklist_);
}

bool Matcher::run_guards(const lang::Definition& definition, Frame& frame, Next next) {
  const lang::Clause* first = &lang::root_clause(definition) + 1;
  return run_guards_from({first, definition.clauses.data() + definition.clauses.size()}, definition,
                         frame, next);
}

bool Matcher::run_guards_from(std::span<const lang::Clause> clauses,
                              const lang::Definition& definition, Frame& frame, Next next) {
  if (clauses.empty() || clauses[0].kind >= lang::Clause::Kind::Rewrite) return next();
  const lang::Clause& clause = clauses[0];
  const Scoped deeper(depth_, depth_ + 1);
  const auto then_rest = [&] {
    return run_guards_from(clauses.subspan(1), definition, frame, next);
  };
  if (clause.kind == lang::Clause::Kind::Where) {
    const Postponed guard{&clause.values[0], &frame};
    const bool waits = std::ranges::any_of(guard.expr->slots, [&](int slot) {
      return slot < std::ssize(definition.parameters) && definition.parameters[slot].is_given &&
             !lang::cell(frame, slot).is_bound();
    });
    return waits ? postpone(guard, then_rest) : holds_now(guard) && then_rest();
  }
  Datum::List values;
  try {
    values = interpreter_.evaluate_let(clause, frame);
  } catch (const lang::EvaluationError& error) {
    return refuse(Miss::Cause::Evaluation, error.span, [&] { return std::string(error.what()); });
  }
  if (clause.receivers.back().kind == Pattern::Kind::Spread) {
    const Datum others = values.back();
    values.pop_back();
    values.insert(values.end(), others.list()->begin(), others.list()->end());
  }
  return match_items(clause.receivers, values, frame, then_rest);
}

}  // namespace rw::rewrite
