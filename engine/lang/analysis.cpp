#include "engine/lang/analysis.h"

#include <algorithm>
#include <map>
#include <set>

namespace rw::lang {
namespace {

void add_top_ops(const Pattern& pattern, TopOps& top,
                 std::map<const Definition*, TopOps>& callees) {
  using enum Pattern::Kind;
  const auto merge = [&](const std::vector<OpName>& ops) {
    for (const OpName op : ops) {
      if (std::ranges::count(top.ops, op) == 0) top.ops.push_back(op);
    }
  };
  switch (pattern.kind) {
    case Op:
      merge(pattern.ops);
      if (pattern.is_optional_node) add_top_ops(pattern.parts[0], top, callees);
      return;
    case Call: {
      const auto [entry, first] = callees.try_emplace(pattern.callee);
      if (first) add_top_ops(*root_clause(*pattern.callee).pattern, entry->second, callees);
      const TopOps inner = entry->second;
      merge(inner.ops);
      if (!inner.may_be_bare) return;
      top.may_be_bare = true;
      for (const Pattern& argument : pattern.parts) add_top_ops(argument, top, callees);
      return;
    }
    case Alternatives:
      for (const Pattern& child : pattern.parts) add_top_ops(child, top, callees);
      return;
    case Bind:
    case Shared:
    case Typed:
    case Each: return add_top_ops(pattern.inner(), top, callees);
    default: top.may_be_bare = true;
  }
}

int depth_within(const Pattern& pattern, int limit, std::map<const Definition*, int>& callees) {
  int below = 0, own = pattern.kind == Pattern::Kind::Op;
  for (const auto* parts : {&pattern.wrapped, &pattern.parts, &pattern.keywords}) {
    for (const Pattern& part : *parts) below = std::max(below, depth_within(part, limit, callees));
  }
  if (pattern.kind == Pattern::Kind::Call) {
    const auto [entry, first] = callees.try_emplace(pattern.callee, limit);
    for (const Clause& clause : pattern.callee->clauses) {
      if (first && clause.kind == Clause::Kind::Match)
        own += depth_within(*clause.pattern, limit, callees);
    }
    own = first ? entry->second = own : entry->second;
  }
  return std::min(limit, own + below);
}

}  // namespace

void for_each_expr(const Expr& expr, absl::FunctionRef<void(const Expr&)> visit) {
  visit(expr);
  for (const Expr& child : expr.children) for_each_expr(child, visit);
}

void for_each_expr(const Definition& definition, absl::FunctionRef<void(const Expr&)> visit) {
  for (const Parameter& parameter : definition.parameters) {
    if (parameter.default_value) for_each_expr(*parameter.default_value, visit);
  }
  for (const Clause& clause : definition.clauses) {
    for (const Expr& target : clause.targets) for_each_expr(target, visit);
    for (const Expr& value : clause.values) for_each_expr(value, visit);
    if (clause.bound) for_each_expr(*clause.bound, visit);
  }
}

std::vector<const Definition*> with_callees(const Definition& definition) {
  std::vector<const Definition*> all{&definition};
  std::set<const Definition*> seen{&definition};
  for (size_t next = 0; next < all.size(); ++next) {
    for_each_expr(*all[next], [&](const Expr& expr) {
      if (expr.callee && seen.insert(expr.callee).second) all.push_back(expr.callee);
    });
  }
  return all;
}

const Clause& root_clause(const Definition& definition) {
  const auto is_match = [](const Clause& clause) { return clause.kind == Clause::Kind::Match; };
  return *std::find_if(definition.clauses.rbegin(), definition.clauses.rend(), is_match);
}

TopOps top_ops(const Pattern& pattern) {
  TopOps top;
  std::map<const Definition*, TopOps> callees;
  add_top_ops(pattern, top, callees);
  return top;
}

int pattern_depth(const Pattern& pattern, int limit) {
  std::map<const Definition*, int> callees;
  return depth_within(pattern, limit, callees);
}

}  // namespace rw::lang
