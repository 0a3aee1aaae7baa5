// The matcher's steps for one op: its attributes and its inputs.

#include <algorithm>

#include "engine/base/scoped.h"
#include "engine/base/text.h"
#include "engine/lang/eval/conversion.h"
#include "engine/lang/eval/op_call.h"
#include "engine/rewrite/match/equivalence.h"
#include "engine/rewrite/match/matcher.h"

namespace rw::rewrite {

struct Matcher::Operands {
  const Pattern& call;
  const Node& node;
  Frame& frame;
  /// The slots that are spoken for, in any order.
  absl::InlinedVector<size_t, 4> taken;

  bool is_named(size_t slot) const {
    return std::ranges::count(call.keywords, static_cast<int>(slot), &Pattern::slot) > 0;
  }
};

bool Matcher::match_op(const Pattern& call, Subject subject, Frame& frame, Next next) {
  const Value* value = subject.datum.value();
  Node* node = value ? value->producer() : nullptr;
  const bool found =
      node && value->index() == 0 && std::ranges::find(call.ops, node->op) != call.ops.end();
  if (found && match_node(call, *node, frame, next)) return true;
  // Clean-ups fold a Shape node, or read the dims from the graph's inputs instead.
  if (value && value->elements && call.is_shape_formula)
    return postpone({call.written, &frame, subject.datum}, next);
  if (!found && !call.is_optional_node) {
    return refuse(Miss::Cause::Op, call.span, [&] {
      const std::string expected = join(call.ops, " or ", [](OpName op) { return op.str(); });
      if (!node) return fmt::format("expected {}, found {}", expected, to_string(subject.datum));
      return fmt::format("expected {}, found {}{}", expected,
                         value->index() > 0 ? "a later result of " : "", describe(*node));
    });
  }
  return call.is_optional_node && match(call.parts[0], subject, frame, next);
}

bool Matcher::gives_same_dims(const Expr& formula, const Value& value, Frame& frame) {
  Graph& graph = interpreter_.builder().graph();
  const uint32_t nodes = graph.node_id_limit(), values = graph.value_id_limit();
  bool same = false;
  try {
    const Value* computed = interpreter_.evaluate(formula, frame).value();
    same = computed->type == value.type && computed->elements == value.elements;
  } catch (const lang::EvaluationError&) {
    same = false;
  }
  graph.truncate(nodes, values);
  return same || refuse(Miss::Cause::Op, formula.span, [&] {
           return "this does not give " + to_string(lang::list_of(*value.elements));
         });
}

bool Matcher::match_node(const Pattern& call, Node& node, Frame& frame, Next next) {
  // The root is queued again whenever it changes.
  if (!nodes_.empty()) watch(*node.output());
  const Scoped consumed(calls_without_node_, 0);
  nodes_.push_back({&node, shared_, &call});
  const Schema* schema = interpreter_.builder().ops().find(node.op);
  Operands operands{call, node, frame};
  const bool by_name =
      std::ranges::any_of(call.keywords, [](const Pattern& named) { return named.slot >= 0; });
  const bool accepted =
      unnamed_attributes_fit(call, node) && match_keywords(call.keywords, node, frame, [&] {
        return schema && schema->commutative && !by_name ? match_in_any_order(operands, 0, next)
                                                         : match_in_order(operands, 0, 0, next);
      });
  nodes_.pop_back();
  return accepted;
}

bool Matcher::unnamed_attributes_fit(const Pattern& call, const Node& node) {
  const OpSet& ops = interpreter_.builder().ops();
  for (const auto& entry : node.attributes) {
    const auto& [name, value] = entry;
    if (call.keyword(name)) continue;
    const AttributeSpec* spec = lang::find_attribute_spec(ops, ops.find(node.op), name);
    if (call.is_open && !ops.find_extension(name) && !(spec && spec->is_added)) continue;
    if (spec && is_default(node, *spec, value)) continue;
    return refuse(Miss::Cause::Attribute, call.span, [&] {
      return fmt::format("found {} = {}, which the pattern does not name", printable(entry.first),
                         to_string(lang::from_attribute(entry.second, spec)));
    });
  }
  return true;
}

bool Matcher::match_keywords(std::span<const Pattern> arguments, const Node& node, Frame& frame,
                             Next next) {
  if (arguments.empty()) return next();
  const Pattern* keyword = arguments.data();
  const auto then_rest = [&] { return match_keywords(arguments.subspan(1), node, frame, next); };
  if (keyword->slot >= 0)
    return match_input(keyword->inner(), node, keyword->slot, frame, then_rest);

  const OpSet& ops = interpreter_.builder().ops();
  const Schema* schema = ops.find(node.op);
  // A pattern over another tool's op means the same whether or not that op has a body.
  const Pattern& wanted = keyword->inner();
  if (schema && schema->is_foreign && !node.attributes.find(keyword->name) &&
      wanted.kind == Pattern::Kind::Computed && wanted.written->kind == lang::Expr::Kind::Literal &&
      wanted.written->literal.is_none())
    return then_rest();
  return match(wanted, {lang::read_attribute(ops, node, keyword->name)}, frame, then_rest);
}

bool Matcher::match_input(const Pattern& pattern, const Node& node, size_t slot, Frame& frame,
                          Next next) {
  const Schema* schema = slot > 0 ? interpreter_.builder().ops().find(node.op) : nullptr;
  const Formal* formal = schema ? schema->input_at(slot) : nullptr;
  return match(pattern,
               {Datum::axes(node.input(slot), formal ? axis_rank(node, formal->axis_of) : 0), true},
               frame, next);
}

bool Matcher::match_in_order(Operands& operands, size_t argument, size_t slot, Next next) {
  const std::span<Value* const> inputs = operands.node.inputs();
  if (argument == operands.call.parts.size()) {
    for (; slot < inputs.size(); ++slot) {
      if (!inputs[slot] || operands.is_named(slot)) continue;
      return refuse(
          Miss::Cause::Input, operands.call.span,
          [&] {
            return fmt::format("found input {} of {}, which the pattern does not list", slot + 1,
                               operands.node.op.str());
          },
          &operands.node);
    }
    return next();
  }
  const Pattern& pattern = operands.call.parts[argument];
  if (pattern.kind != Pattern::Kind::Spread) {
    return match_input(pattern, operands.node, slot, operands.frame,
                       [&] { return match_in_order(operands, argument + 1, slot + 1, next); });
  }
  // A run stops at the inputs that the op has gained, of which its author may not have known.
  const Schema* schema = interpreter_.builder().ops().find(operands.node.op);
  size_t limit = inputs.size();
  while (schema && limit > slot && limit <= schema->inputs.size() &&
         schema->inputs[limit - 1].is_added)
    --limit;
  const bool last = argument + 1 == operands.call.parts.size();
  const size_t first = std::min(slot, inputs.size());
  for (size_t end = last ? limit : first; end <= limit; ++end) {
    const auto then_rest = [&] { return match_in_order(operands, argument + 1, end, next); };
    if (pattern.inner().kind == Pattern::Kind::Wildcard
            ? then_rest()
            : match_run(pattern, lang::list_of(inputs.subspan(first, end - first)), operands.frame,
                        then_rest)) {
      return true;
    }
  }
  return false;
}

bool Matcher::match_in_any_order(Operands& operands, size_t argument, Next next) {
  const std::vector<Pattern>& arguments = operands.call.parts;
  const std::span<Value* const> inputs = operands.node.inputs();
  const auto is_free = [&](size_t slot) { return std::ranges::count(operands.taken, slot) == 0; };
  while (argument < arguments.size() && arguments[argument].kind == Pattern::Kind::Spread)
    ++argument;
  if (argument == arguments.size()) {
    const auto spread = std::ranges::find(arguments, Pattern::Kind::Spread, &Pattern::kind);
    if (spread == arguments.end()) {
      return operands.taken.size() == inputs.size()
                 ? next()
                 : refuse(
                       Miss::Cause::Input, operands.call.span,
                       [&] {
                         return fmt::format("expected {} inputs, found {}", operands.taken.size(),
                                            inputs.size());
                       },
                       &operands.node);
    }
    Datum::List others;
    for (size_t slot = 0; slot < inputs.size(); ++slot) {
      if (is_free(slot)) others.emplace_back(inputs[slot]);
    }
    return match_run(*spread, std::move(others), operands.frame, next);
  }
  const auto then_rest = [&] { return match_in_any_order(operands, argument + 1, next); };
  if (operands.taken.size() == inputs.size())
    return match(arguments[argument], {Datum::None{}, true}, operands.frame, then_rest);
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    if (!is_free(slot) || (slot > 0 && inputs[slot] == inputs[slot - 1] && is_free(slot - 1)))
      continue;
    operands.taken.push_back(slot);
    const bool accepted =
        match(arguments[argument], {inputs[slot], true}, operands.frame, then_rest);
    operands.taken.pop_back();
    if (accepted) return true;
  }
  return false;
}

}  // namespace rw::rewrite
