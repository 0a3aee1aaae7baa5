#include "verify/rules/instances/match_trace.h"

#include <algorithm>

#include "engine/lang/analysis.h"
#include "engine/rewrite/match/matcher.h"
#include "runtime/backends/reference/evaluator.h"

namespace rw::verify {
namespace {

size_t first_alternative(const lang::Expr& expr) { return expr.kind == lang::Expr::Kind::Typed; }

size_t count_alternatives(const lang::Expr& expr) {
  const bool has =
      expr.kind == lang::Expr::Kind::Alternatives || expr.kind == lang::Expr::Kind::Typed;
  return has ? expr.children.size() - first_alternative(expr) : 0;
}

void note_choices(MatchTrace& trace, CallPath path, const lang::Expr& expr,
                  const lang::Datum& subject) {
  using enum Choice::Kind;
  for (size_t way = 0; way < count_alternatives(expr); ++way) {
    if (trace.subjects.contains({path, &expr.children[first_alternative(expr) + way]}))
      trace.choices.insert({path, {&expr, Alternative, static_cast<int>(way)}});
  }
  if (expr.kind == lang::Expr::Kind::Optional)
    trace.choices.insert({path, {&expr, Presence, !subject.is_none()}});
  if (expr.kind != lang::Expr::Kind::OpCall || !subject.value()) return;
  const auto first = trace.subjects.find({path, expr.children.data()});
  const bool skipped = expr.optional_node && first != trace.subjects.end() &&
                       first->second.value() == subject.value();
  if (expr.optional_node) trace.choices.insert({path, {&expr, Presence, !skipped}});
  if (skipped || !subject.value()->producer()) return;
  const auto op = std::ranges::find(expr.ops, subject.value()->producer()->op);
  trace.choices.insert({path, {&expr, Op, static_cast<int>(op - expr.ops.begin())}});
}

MatchTrace read_trail(std::span<const MatchStep> trail) {
  MatchTrace trace;
  std::map<const lang::Frame*, CallPath> paths;
  std::optional<CallPath> entering = 0;
  for (const MatchStep& step : trail) {
    if (entering) paths[step.frame] = *std::exchange(entering, std::nullopt);
    const CallPath path = paths[step.frame];
    const lang::Expr& part = *step.pattern;
    trace.subjects.insert({{path, &part}, step.subject});
    if (part.kind == lang::Expr::Kind::Name) trace.names.insert({{path, part.text}, step.subject});
    if (part.kind == lang::Expr::Kind::PatternCall) entering = path_through(path, part);
  }
  for (const auto& [place, subject] : trace.subjects)
    note_choices(trace, place.first, *place.second, subject);
  return trace;
}

}  // namespace

lang::Span Choice::span() const {
  return kind == Kind::Alternative ? at->children[first_alternative(*at) + way].span : at->span;
}

std::string Choice::describe() const {
  if (kind == Kind::Op) return at->ops[way].str();
  if (kind == Kind::Presence) return way == 0 ? "this part absent" : "this part present";
  return "this alternative";
}

std::vector<Choice> choices_of(const lang::Definition& rule) {
  std::vector<Choice> choices;
  const auto add = [&](const lang::Expr& expr, Choice::Kind kind, size_t ways) {
    for (size_t way = 0; way < ways && ways > 1; ++way)
      choices.push_back({&expr, kind, static_cast<int>(way)});
  };
  for (const lang::Definition* definition : lang::with_callees(rule)) {
    for (const lang::Clause& clause : definition->clauses) {
      if (clause.kind != lang::Clause::Kind::Match) continue;
      lang::for_each_expr(clause.values[0], [&](const lang::Expr& expr) {
        add(expr, Choice::Kind::Alternative, count_alternatives(expr));
        add(expr, Choice::Kind::Op, expr.ops.size());
        if (expr.optional_node || expr.kind == lang::Expr::Kind::Optional)
          add(expr, Choice::Kind::Presence, 2);
      });
    }
  }
  return choices;
}

CallPath path_through(CallPath caller, const lang::Expr& call) {
  return (caller + 1) * 0x9e3779b97f4a7c15 + call.span.begin;
}

std::optional<MatchTrace> MatchTrace::find(const lang::Definition& rule, Graph& graph,
                                           const OpSet& ops) {
  Builder builder(graph, ops, &reference_evaluator());
  lang::Interpreter interpreter(builder);
  Matcher matcher(interpreter, nullptr);
  std::vector<MatchStep> trail;
  matcher.record_trail(&trail);
  const uint32_t nodes = graph.node_id_limit(), values = graph.value_id_limit();
  for (uint32_t id = nodes; id-- > 0;) {
    lang::Frame frame(rule.variables.size());
    const bool found = matcher.match_rule(rule, graph.node_at(id), frame, [&] {
      return matcher.run_guards(rule, frame, [] { return true; });
    });
    std::erase_if(trail, [&](const MatchStep& step) {
      return step.subject.value() && step.subject.value()->id() >= values;
    });
    graph.truncate(nodes, values);
    if (found) return read_trail(trail);
  }
  return std::nullopt;
}

const lang::Datum* MatchTrace::subject(CallPath path, const lang::Expr& part) const {
  if (const auto found = subjects.find({path, &part}); found != subjects.end())
    return &found->second;
  if (part.kind != lang::Expr::Kind::Name) return nullptr;
  if (const auto found = names.find({path, part.text}); found != names.end()) return &found->second;
  const auto anywhere =
      std::ranges::find_if(names, [&](auto& entry) { return entry.first.second == part.text; });
  return anywhere == names.end() ? nullptr : &anywhere->second;
}

}  // namespace rw::verify
