#include "engine/rewrite/gradients/derivative_applier.h"

#include <algorithm>

#include "engine/base/text.h"

namespace rw::rewrite {
namespace {

int64_t mentions(const lang::Datum::List& data, const Value* value) {
  int64_t count = 0;
  for (const lang::Datum& datum : data)
    count += datum.list() ? mentions(*datum.list(), value) : datum.value() == value;
  return count;
}

bool may_be_same_type(const Type& a, const Type& b) {
  if (a.dtype != b.dtype) return false;
  return !a.shape || !b.shape || std::ranges::equal(*a.shape, *b.shape, [](Dim first, Dim second) {
    return compare_equal(first, second) != false;
  });
}

}  // namespace

DerivativeApplier::DerivativeApplier(Builder& builder, GradientTable& table)
    : builder_(builder), table_(table), interpreter_(builder), matcher_(interpreter_, nullptr) {
  interpreter_.gradient_of = [this](const lang::Datum& datum) { return gradient_of(datum); };
}

bool DerivativeApplier::apply(const lang::Definition& block, Node& root, Miss& miss) {
  root_ = &root;
  first_value_ = builder_.graph().value_id_limit();
  frame_.assign(block.variables.size(), {});
  matcher_.record_misses(&miss);
  const bool matched = matcher_.match_rule(block, root, frame_, [&] {
    builder_.withdraw_shapes();
    for (const MatchedNode& inside : matcher_.nodes()) {
      for (Value* input : inside.node->inputs()) offer_shape(input);
      for (Value* result : inside.node->outputs()) offer_shape(result);
    }
    matched_ = frame_;
    return names_results(block, root) && matcher_.run_guards(block, frame_, [&] {
      const std::vector<Line> lines = lines_of(block);
      if (!covers(block, root, lines)) return false;
      for (const Line& line : lines) run_line(line);
      return true;
    });
  });
  builder_.withdraw_shapes();
  builder_.settle_constants(first_value_);
  return matched;
}

void DerivativeApplier::note_sizes(const Node& node) {
  for (Value* result : node.outputs()) {
    for (const Dim dim : result->type.shape.value_or(Shape())) {
      if (dim.is_opaque() && dim.symbol_name()) origins_.try_emplace(*dim.symbol_name(), result);
    }
  }
}

void DerivativeApplier::offer_shape(Value* value) {
  if (!value || !value->type.shape) return;
  builder_.offer_shape(value);
  for (const Dim dim : *value->type.shape) {
    for (const Dim symbol : dim.symbols()) {
      const auto origin = origins_.find(*symbol.symbol_name());
      if (origin != origins_.end() && !origin->second->producer()->is_removed())
        builder_.offer_shape(origin->second);
    }
  }
}

lang::Datum DerivativeApplier::gradient_of(const lang::Datum& datum) {
  if (datum.is_none()) return datum;
  if (datum.list()) {
    lang::Datum::List all;
    for (const lang::Datum& item : *datum.list()) all.push_back(gradient_of(item));
    return all;
  }
  Value& result = datum.to_value();
  if (result.producer() != root_) fail("only the results of the root have a '.grad'");
  Value* gradient = table_.gradient(result);
  return gradient ? gradient : zeros_like(builder_, result);
}

std::vector<DerivativeApplier::Line> DerivativeApplier::lines_of(const lang::Definition& block) {
  std::vector<Line> lines;
  for (const lang::Clause& clause : block.clauses) {
    if (clause.kind != lang::Clause::Kind::Grad) continue;
    Line& line = lines.emplace_back(Line{&clause, {}, clause.targets.size() == 1});
    for (const lang::Expr& target : clause.targets) {
      const lang::Datum named = interpreter_.evaluate(
          target.kind == lang::Expr::Kind::Spread ? target.children[0] : target, frame_);
      line.is_single &= !named.list();
      for (const lang::Datum& item : named.list() ? *named.list() : lang::Datum::List{named}) {
        if (!item.value() && !item.is_none())
          throw lang::DiagnosticError(target.span, "only a tensor has a gradient");
        line.targets.push_back(item);
      }
    }
  }
  return lines;
}

bool DerivativeApplier::names_results(const lang::Definition& block, const Node& root) {
  for (const Value* result : root.outputs().subspan(1)) {
    if (!table_.gradient(*result) || mentions(matched_, result) > 0) continue;
    return matcher_.refuse(Miss::Cause::Guard, block.name_span, [&] {
      return fmt::format("it does not name result {}, which has a gradient", result->index() + 1);
    });
  }
  return true;
}

bool DerivativeApplier::covers(const lang::Definition& block, const Node& node,
                               const std::vector<Line>& lines) {
  for (size_t slot = 0; slot < node.operands().size(); ++slot) {
    const Value* operand = node.operands()[slot];
    if (!table_.varies(operand)) continue;
    // Two names may stand for one value, and each needs its line.
    int64_t named = 0;
    for (const Line& line : lines) named += mentions(line.targets, operand);
    if (named > 0 && named >= mentions(matched_, operand)) continue;
    if (named == 0 && operand->producer() && is_matched(operand->producer(), matcher_.nodes())) {
      if (covers(block, *operand->producer(), lines)) continue;
      return false;
    }
    return matcher_.refuse(Miss::Cause::Replacement, block.name_span, [&] {
      return fmt::format("it has no 'grad' line for input {} of {}", slot + 1, describe(node));
    });
  }
  return true;
}

void DerivativeApplier::run_line(const Line& line) {
  size_t wanted = line.targets.size();
  while (wanted > 0 && !table_.varies(line.targets[wanted - 1].value())) --wanted;
  if (wanted == 0) return;
  const lang::Clause& clause = *line.clause;
  lang::Datum given;
  try {
    given = interpreter_.evaluate(clause.values[0], frame_, line.targets.size());
  } catch (const lang::EvaluationError& error) {
    throw lang::DiagnosticError(
        {{lang::Severity::Error,
          error.span,
          fmt::format("cannot differentiate {}: {}", describe(*root_), error.what()),
          {{clause.span, "for this line"}}}});
  }
  if (given.is_none()) return;
  const lang::Datum::List terms =
      given.list() && !line.is_single ? *given.list() : lang::Datum::List{given};
  if (terms.size() != line.targets.size()) {
    throw lang::DiagnosticError(
        clause.span, fmt::format("expected {}, found {}",
                                 counted(std::ssize(line.targets), "gradient"), terms.size()));
  }
  for (size_t i = 0; i < wanted; ++i) {
    Value* target = line.targets[i].value();
    if (table_.varies(target) && !terms[i].is_none())
      table_.add(*target, checked_term(clause, terms[i], *target));
  }
}

Value* DerivativeApplier::checked_term(const lang::Clause& clause, const lang::Datum& term,
                                       Value& target) {
  Value* value = term.value();
  if (!value || !may_be_same_type(value->type, target.type)) {
    throw lang::DiagnosticError(
        clause.span,
        fmt::format("at {}, the gradient of {} cannot be {}", describe(*root_),
                    to_string(target.type), value ? to_string(value->type) : to_string(term)));
  }
  // A value of the forward pass may yet give way to its node's body, which only readers follow.
  return table_.varies(value) ? builder_.call("Identity", {value}) : value;
}

}  // namespace rw::rewrite
