#include "engine/rewrite/apply/rule_applier.h"

#include <algorithm>

#include "engine/base/text.h"
#include "engine/lang/analysis.h"
#include "engine/lang/eval/conversion.h"
#include "engine/ops/presumption.h"
#include "engine/rewrite/match/seen_nodes.h"

namespace rw::rewrite {
namespace {

/// Past this a value's readers change too often to wake every guard that counted them.
constexpr size_t kMostWatchedReaders = 64;

bool rebuilds_a_node(const lang::Expr& expr) {
  if (expr.kind == lang::Expr::Kind::If)
    return rebuilds_a_node(expr.children[1]) && rebuilds_a_node(expr.children[2]);
  return expr.kind == lang::Expr::Kind::With;
}

bool gives_one_value(const lang::Expr& expr, lang::Frame& frame, const OpSet& ops) {
  if (expr.kind == lang::Expr::Kind::Name) return lang::cell(frame, expr.slot).value() != nullptr;
  const Schema* schema = expr.kind == lang::Expr::Kind::OpCall ? ops.find(expr.ops[0]) : nullptr;
  return schema && schema->outputs.size() == 1 &&
         schema->outputs[0].arity != Formal::Arity::Variadic;
}

/// Reshape reads a size of 0 as "copy the input's", and cannot work out a -1 beside one. A rule
/// that builds one from sizes means neither, so they must be filled. Gives one that need not be.
std::optional<Dim> find_unfilled_target(const Node& node) {
  if (node.is_removed() || node.op != "Reshape" || !node.input(1)->elements) return {};
  const std::vector<Dim>& target = *node.input(1)->elements;
  const Shape from = node.input(0)->type.shape.value_or(Shape());
  const bool has_open_size = std::ranges::count(target, Dim(-1)) > 0;
  const bool copies_zero = node.attributes.get_or<int64_t>("allowzero", 0) == 0;
  for (size_t axis = 0; axis < target.size(); ++axis) {
    const bool is_kept = axis < from.size() && (target[axis] == 0 || target[axis] == from[axis]);
    const Dim size = is_kept ? from[axis] : target[axis];
    if ((has_open_size || (copies_zero && !is_kept)) && !size.is_opaque() &&
        size.bounds().low == 0 && !Presumption::decide(compare_less_equal, 1, size).has_value())
      return size;
  }
  return {};
}

/// A node that is built again with other operands is still that node, for those who trace it.
void keep_names(const Graph& graph, uint32_t first_new_node, std::span<const MatchedNode> matched) {
  for (uint32_t id = first_new_node; id < graph.node_id_limit(); ++id) {
    Node& node = graph.node_at(id);
    const auto is_its_like = [&](const MatchedNode& old) {
      return !old.shared && old.node->op == node.op;
    };
    const auto old = std::ranges::find_if(matched, is_its_like);
    if (old == matched.end()) continue;
    node.name = old->node->name;
    node.notes = old->node->notes;
  }
}

void append_flat(lang::Datum::List& all, const lang::Datum& datum) {
  if (datum.list()) {
    all.insert(all.end(), datum.list()->begin(), datum.list()->end());
  } else {
    all.push_back(datum);
  }
}

}  // namespace

RuleApplier::RuleApplier(Rewriter& rewriter)
    : rewriter_(rewriter),
      interpreter_(rewriter.builder()),
      matcher_(interpreter_, &rewriter.worklist()) {
  interpreter_.on_readers_counted = [&worklist = rewriter.worklist()](const Value& value) {
    if (value.uses().size() <= kMostWatchedReaders) worklist.watch_readers(value);
  };
}

size_t RuleApplier::match_size(const lang::Definition& rule, Node& root) {
  const Rewriter::Checkpoint draft = rewriter_.begin();
  frame_.assign(rule.variables.size(), {});
  constexpr int kMostMatchesSized = 16;
  size_t size = 0;
  int matches = 0;
  matcher_.record_misses(nullptr);
  matcher_.match_rule(rule, root, frame_, [&] {
    SeenNodes seen;
    for (const MatchedNode& matched : matcher_.nodes()) seen.insert(matched.node);
    size = std::max(size, seen.size());
    return ++matches == kMostMatchesSized;
  });
  rewriter_.roll_back(draft);
  return size;
}

std::vector<Node*> RuleApplier::matched_nodes() const {
  std::vector<Node*> nodes;
  nodes.reserve(matcher_.nodes().size());
  SeenNodes seen;
  for (const MatchedNode& matched : matcher_.nodes()) {
    if (seen.insert(matched.node)) nodes.push_back(matched.node);
  }
  return nodes;
}

bool RuleApplier::apply(const lang::Definition& rule, Node& root,
                        absl::FunctionRef<bool(const Rewrite&)> approve, Miss* miss) {
  const Rewriter::Checkpoint draft = rewriter_.begin();
  const lang::Clause& rewrite = rule.clauses.back();
  std::vector<Replacement> replacements;

  const auto try_replacement = [&] {
    const Rewriter::Checkpoint attempt = rewriter_.begin();
    std::optional<std::string> fault;
    try {
      const lang::Datum::List replaced = targets(rule, root);
      if (!is_contained(rule, replaced, draft.nodes)) return false;
      replacements = build(rewrite, replaced);
      fault = rewriter_.find_fault(
          replacements, std::ranges::any_of(matcher_.nodes(), [&](const MatchedNode& matched) {
            return rewriter_.ops().is_unknown(*matched.node);
          }));
      for (uint32_t id = draft.nodes; !fault && id < rewriter_.graph().node_id_limit(); ++id) {
        if (const std::optional<Dim> size = find_unfilled_target(rewriter_.graph().node_at(id)))
          fault =
              fmt::format("the replacement's Reshape needs {} to be at least 1", to_string(*size));
      }
      if (!fault && rewriter_.changes_nothing(draft, replacements))
        fault = "the replacement is what is there already";
    } catch (const lang::EvaluationError& error) {
      rewriter_.roll_back(attempt);
      return matcher_.refuse(Miss::Cause::Replacement, error.span,
                             [&] { return std::string(error.what()); });
    }
    const auto build_bound = [&] {
      const lang::Datum bound = interpreter_.evaluate(*rewrite.bound, frame_);
      return bound.value() ? bound.value()
                           : lang::build_literal(rewriter_.builder(), bound,
                                                 replacements[0].from->type.dtype);
    };
    if (!fault && approve({rule, rewriter_.graph(), matched_nodes(), replacements, draft.nodes,
                           build_bound})) {
      keep_names(rewriter_.graph(), draft.nodes, matcher_.nodes());
      return true;
    }
    rewriter_.roll_back(attempt);
    return fault && matcher_.refuse(Miss::Cause::Replacement, rewrite.span, [&] { return *fault; });
  };

  frame_.assign(rule.variables.size(), {});
  matcher_.record_misses(miss);
  const bool matched = matcher_.match_rule(rule, root, frame_, [&] {
    offer_shapes();
    if (matcher_.run_guards(rule, frame_, try_replacement)) return true;
    // A guard can look at an operand's producer.
    for (const lang::Datum& bound : frame_) {
      const Value* value = bound.value();
      if (value && value->producer() && value->id() < draft.values)
        rewriter_.worklist().watch(*value);
    }
    for (const Value* later : root.outputs().subspan(1)) rewriter_.worklist().watch_readers(*later);
    return false;
  });
  rewriter_.builder().withdraw_shapes();
  if (matched) {
    rewriter_.commit(draft, std::move(replacements));
  } else {
    rewriter_.roll_back(draft);
  }
  return matched;
}

void RuleApplier::offer_shapes() {
  rewriter_.builder().withdraw_shapes();
  SeenNodes inside;
  for (const MatchedNode& matched : matcher_.nodes()) inside.insert(matched.node);
  for (const MatchedNode& matched : matcher_.nodes()) {
    for (Value* input : matched.node->inputs()) {
      if (input && (matched.shared || !inside.contains(input->producer())))
        rewriter_.builder().offer_shape(input);
    }
  }
}

lang::Datum::List RuleApplier::targets(const lang::Definition& rule, const Node& root) {
  const lang::Clause& rewrite = rule.clauses.back();
  lang::Datum::List all;
  for (const lang::Expr& target : rewrite.targets)
    append_flat(all, interpreter_.evaluate(target, frame_));
  for (const lang::Datum& target : all) {
    const Value* value = target.value();
    const auto is_same = [&](const lang::Datum& other) { return other.value() == value; };
    if (target.is_none() ||
        (value && value->producer() && std::ranges::count_if(all, is_same) == 1))
      continue;
    throw lang::EvaluationError(
        rewrite.span,
        fmt::format("only distinct results of nodes can be replaced, found {}", to_string(target)));
  }
  if (!rewrite.targets.empty()) return all;
  if (matcher_.each_roots()) return *matcher_.each_roots();
  const std::vector<lang::Expr>& named = lang::root_clause(rule).targets;
  const bool others_read = std::ranges::any_of(root.outputs().subspan(1), &Value::is_read);
  const bool several =
      (named.size() > 1 || (!named.empty() && named[0].kind == lang::Expr::Kind::Spread)) &&
      (others_read || !gives_one_value(rewrite.values[0], frame_, rewriter_.ops()));
  if (!several && rewrite.values.size() == 1 && !rebuilds_a_node(rewrite.values[0]))
    return {root.output()};
  all.assign(root.outputs().begin(), root.outputs().end());
  if (rewrite.values.size() > 1) all.resize(rewrite.values.size(), lang::Datum::None{});
  return all;
}

bool RuleApplier::is_contained(const lang::Definition& rule, const lang::Datum::List& targets,
                               uint32_t node_limit) {
  const std::vector<MatchedNode>& nodes = matcher_.nodes();
  for (const MatchedNode& matched : nodes) {
    for (const Value* result : matched.node->outputs()) {
      if (matched.shared ||
          std::ranges::find(targets, result, &lang::Datum::value) != targets.end())
        continue;
      const Node* reader = outside_reader(*result, nodes, node_limit);
      if (!reader && !result->is_output()) continue;
      if (std::ranges::any_of(nodes, [&](const MatchedNode& other) {
            return other.node == matched.node && other.shared;
          }))
        continue;
      rewriter_.worklist().watch_readers(*result);
      return matcher_.refuse(
          Miss::Cause::OutsideReader, matched.pattern ? matched.pattern->span : rule.name_span,
          [&] {
            return fmt::format("the result of {} is also {}", describe(*matched.node),
                               reader ? "read by " + describe(*reader) + ", outside the match"
                                      : "an output of the graph");
          },
          matched.node);
    }
  }
  return true;
}

std::vector<Replacement> RuleApplier::build(const lang::Clause& rewrite,
                                            const lang::Datum::List& targets) {
  // An optional result that the matched node lacks is not asked of its replacement.
  size_t wanted = targets.size();
  while (wanted > 1 && targets[wanted - 1].is_none()) --wanted;
  lang::Datum::List results;
  if (rewrite.values.size() > 1) {
    for (const lang::Expr& value : rewrite.values)
      results.push_back(interpreter_.evaluate(value, frame_));
  } else {
    const lang::Datum result = interpreter_.evaluate(rewrite.values[0], frame_, wanted);
    const bool of_values =
        result.list() && std::ranges::any_of(*result.list(), &lang::Datum::value);
    results =
        result.list() && (wanted != 1 || of_values) ? *result.list() : lang::Datum::List{result};
  }
  try {
    if (results.size() < wanted || results.size() > targets.size())
      fail("{} cannot replace {}", counted(std::ssize(results), "value"), targets.size());
    std::vector<Replacement> replacements;
    for (size_t i = 0; i < wanted; ++i) {
      Value* from = targets[i].value();
      if (!from) continue;
      Value* to = results[i].value();
      replacements.push_back(
          {from, to ? to : lang::build_literal(rewriter_.builder(), results[i], from->type.dtype)});
    }
    return replacements;
  } catch (const Error& error) {
    throw lang::EvaluationError(rewrite.span, error.what());
  }
}

}  // namespace rw::rewrite
