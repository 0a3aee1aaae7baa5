#include "verify/rules/instances/match_trace.h"

#include <algorithm>

#include "engine/lang/analysis.h"
#include "engine/rewrite/match/matcher.h"
#include "runtime/backends/reference/evaluator.h"

namespace rw::verify {
namespace {

size_t count_alternatives(const lang::Pattern& pattern) {
  const bool has = pattern.kind == lang::Pattern::Kind::Alternatives ||
                   pattern.kind == lang::Pattern::Kind::Typed;
  return has ? pattern.parts.size() : 0;
}

void note_choices(MatchTrace& trace, CallPath path, const lang::Pattern& pattern,
                  const lang::Datum& subject) {
  using enum Choice::Kind;
  for (size_t way = 0; way < count_alternatives(pattern); ++way) {
    if (trace.subjects.contains({path, &pattern.parts[way]}))
      trace.choices.insert({path, {&pattern, Alternative, static_cast<int>(way)}});
  }
  if (pattern.kind == lang::Pattern::Kind::Optional)
    trace.choices.insert({path, {&pattern, Presence, !subject.is_none()}});
  if (pattern.kind != lang::Pattern::Kind::Op || !subject.value()) return;
  const auto first = trace.subjects.find({path, pattern.parts.data()});
  const bool skipped = pattern.is_optional_node && first != trace.subjects.end() &&
                       first->second.value() == subject.value();
  if (pattern.is_optional_node) trace.choices.insert({path, {&pattern, Presence, !skipped}});
  if (skipped || !subject.value()->producer()) return;
  const auto op = std::ranges::find(pattern.ops, subject.value()->producer()->op);
  trace.choices.insert({path, {&pattern, Op, static_cast<int>(op - pattern.ops.begin())}});
}

MatchTrace read_trail(std::span<const rewrite::MatchStep> trail) {
  MatchTrace trace;
  std::map<const lang::Frame*, CallPath> paths;
  std::optional<CallPath> entering = 0;
  for (const rewrite::MatchStep& step : trail) {
    if (entering) paths[step.frame] = *std::exchange(entering, std::nullopt);
    const CallPath path = paths[step.frame];
    const lang::Pattern& part = *step.pattern;
    trace.subjects.insert({{path, &part}, step.subject});
    if (part.kind == lang::Pattern::Kind::Name)
      trace.names.insert({{path, part.name}, step.subject});
    if (part.kind == lang::Pattern::Kind::Call) entering = path_through(path, part);
  }
  for (const auto& [place, subject] : trace.subjects)
    note_choices(trace, place.first, *place.second, subject);
  return trace;
}

bool holds_value_from(uint32_t first_id, const lang::Datum& datum) {
  if (!datum.list()) return datum.value() && datum.value()->id() >= first_id;
  return std::ranges::any_of(*datum.list(),
                             [&](auto& item) { return holds_value_from(first_id, item); });
}

}  // namespace

lang::Span Choice::span() const {
  return kind == Kind::Alternative ? at->parts[way].span : at->span;
}

std::string Choice::describe() const {
  if (kind == Kind::Op) return at->ops[way].str();
  if (kind == Kind::Presence) return way == 0 ? "this part absent" : "this part present";
  return "this alternative";
}

std::vector<Choice> choices_of(const lang::Definition& rule) {
  std::vector<Choice> choices;
  const auto add = [&](const lang::Pattern& pattern, Choice::Kind kind, size_t ways) {
    for (size_t way = 0; way < ways && ways > 1; ++way)
      choices.push_back({&pattern, kind, static_cast<int>(way)});
  };
  for (const lang::Definition* definition : lang::with_callees(rule)) {
    for (const lang::Clause& clause : definition->clauses) {
      if (clause.kind != lang::Clause::Kind::Match) continue;
      lang::for_each_part(*clause.pattern, [&](const lang::Pattern& pattern) {
        add(pattern, Choice::Kind::Alternative, count_alternatives(pattern));
        add(pattern, Choice::Kind::Op, pattern.ops.size());
        if (pattern.is_optional_node || pattern.kind == lang::Pattern::Kind::Optional)
          add(pattern, Choice::Kind::Presence, 2);
      });
    }
  }
  return choices;
}

CallPath path_through(CallPath caller, const lang::Pattern& call) {
  return (caller + 1) * 0x9e3779b97f4a7c15 + call.span.begin;
}

std::optional<MatchTrace> MatchTrace::find(const lang::Definition& rule, Graph& graph,
                                           const OpSet& ops) {
  Builder builder(graph, ops, &reference_evaluator());
  lang::Interpreter interpreter(builder);
  rewrite::Matcher matcher(interpreter, nullptr);
  std::vector<rewrite::MatchStep> trail;
  matcher.record_trail(&trail);
  const uint32_t nodes = graph.node_id_limit(), values = graph.value_id_limit();
  for (uint32_t id = nodes; id-- > 0;) {
    lang::Frame frame(rule.variables.size());
    const bool found = matcher.match_rule(rule, graph.node_at(id), frame, [&] {
      return matcher.run_guards(rule, frame, [] { return true; });
    });
    std::erase_if(trail, [&](const rewrite::MatchStep& step) {
      return holds_value_from(values, step.subject);
    });
    graph.truncate(nodes, values);
    if (found) return read_trail(trail);
  }
  return std::nullopt;
}

const lang::Datum* MatchTrace::subject(CallPath path, const lang::Pattern& part) const {
  if (const auto found = subjects.find({path, &part}); found != subjects.end())
    return &found->second;
  if (part.kind != lang::Pattern::Kind::Name) return nullptr;
  if (const auto found = names.find({path, part.name}); found != names.end()) return &found->second;
  const auto anywhere =
      std::ranges::find_if(names, [&](auto& entry) { return entry.first.second == part.name; });
  return anywhere == names.end() ? nullptr : &anywhere->second;
}

}  // namespace rw::verify
