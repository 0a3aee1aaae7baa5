#include "engine/explain/shadowing.h"

#include <algorithm>
#include <array>
#include <map>

#include "engine/lang/analysis.h"
#include "engine/rewrite/apply/test_case.h"

namespace rw {
namespace {

/// Decides whether one pattern matches all that another does.
class Subsumption {
 public:
  using Expr = lang::Expr;
  using Kind = Expr::Kind;

  explicit Subsumption(const OpSet& ops) : ops_(ops) {}

  bool covers(const Expr& wide, const Expr& narrow) {
    const std::map<int, const Expr*> saved = names_;
    if (covers_form(wide, narrow)) return true;
    names_ = saved;
    return false;
  }

  /// Whether two expressions are written alike, with names that `covers` has paired.
  bool reads_alike(const Expr& wide, const Expr& narrow) const {
    if (wide.kind != narrow.kind) return false;
    if (wide.kind == Kind::Name) {
      const auto paired = names_.find(wide.slot);
      return paired != names_.end() && paired->second->kind == Kind::Name &&
             paired->second->slot == narrow.slot;
    }
    return wide.text == narrow.text && wide.op == narrow.op && wide.ops == narrow.ops &&
           wide.callee == narrow.callee && wide.builtin == narrow.builtin &&
           compare_equal(wide.literal, narrow.literal) == true &&
           std::ranges::equal(wide.children, narrow.children,
                              [&](const Expr& a, const Expr& b) { return reads_alike(a, b); });
  }

 private:
  static const Expr& core_of(const Expr& pattern) {
    const bool wraps =
        pattern.kind == Kind::Const || pattern.kind == Kind::Typed || pattern.kind == Kind::Bind;
    return wraps ? core_of(pattern.children[0]) : pattern;
  }

  bool covers_form(const Expr& wide, const Expr& narrow) {
    constexpr int kMostSteps = 2000;
    if (++steps_ > kMostSteps) return false;
    const auto is_covered = [&](const Expr& part) { return covers(wide, part); };
    const bool is_single =
        narrow.kind != Kind::Optional && narrow.kind != Kind::Spread && narrow.kind != Kind::Rest;
    if (wide.computed) return narrow.computed && reads_alike(wide, narrow);
    if (wide.kind == Kind::Wildcard) return is_single;
    if (wide.kind == Kind::Name) {
      const Expr& core = core_of(narrow);
      const auto [paired, is_new] = names_.try_emplace(wide.slot, &core);
      return is_single && (is_new || reads_alike(wide, core));
    }
    if (narrow.kind == Kind::Alternatives) return std::ranges::all_of(narrow.children, is_covered);
    switch (wide.kind) {
      case Kind::Alternatives:
        return std::ranges::any_of(wide.children,
                                   [&](const Expr& part) { return covers(part, narrow); });
      case Kind::Bind: return covers(wide.children[0], narrow) && covers(wide.children[1], narrow);
      case Kind::Shared:
        return covers(wide.children[0], narrow.kind == Kind::Shared ? narrow.children[0] : narrow);
      case Kind::Optional:
        return covers(wide.children[0],
                      narrow.kind == Kind::Optional ? narrow.children[0] : narrow);
      case Kind::Const:
        if (narrow.computed) return covers(wide.children[0], narrow);
        break;
      case Kind::OpCall:
        if (narrow.kind == Kind::OpCall && !narrow.computed) return covers_op(wide, narrow);
        break;
      default: break;
    }
    if (wide.kind == narrow.kind && wide.text == narrow.text && wide.callee == narrow.callee &&
        std::ranges::equal(wide.children, narrow.children,
                           [&](const Expr& a, const Expr& b) { return covers(a, b); }))
      return true;
    return (narrow.kind == Kind::Typed || narrow.kind == Kind::Const) &&
           is_covered(narrow.children[0]);
  }

  bool covers_op(const Expr& wide, const Expr& narrow) {
    const auto is_listed = [&](OpName op) { return std::ranges::count(wide.ops, op) > 0; };
    if (narrow.optional_node || !std::ranges::all_of(narrow.ops, is_listed)) return false;
    const bool is_open = std::ranges::count(wide.children, Kind::Rest, &Expr::kind) > 0;
    const auto arguments = [&](const Expr& call) {
      std::vector<const Expr*> kept;
      for (const Expr& argument : call.children) {
        const bool is_attribute = argument.kind == Kind::Keyword && argument.slot < 0 &&
                                  argument.text.find('.') == std::string::npos;
        const bool is_named = std::ranges::count(wide.children, argument.text, &Expr::text) > 0;
        if (!is_open || (argument.kind != Kind::Rest && (!is_attribute || is_named)))
          kept.push_back(&argument);
      }
      return kept;
    };
    std::vector<const Expr*> ours = arguments(wide), theirs = arguments(narrow);
    const auto all_covered = [&] {
      const std::map<int, const Expr*> saved = names_;
      const bool covered = std::ranges::equal(
          ours, theirs, [&](const Expr* a, const Expr* b) { return covers(*a, *b); });
      if (!covered) names_ = saved;
      return covered;
    };
    if (all_covered()) return true;
    const Schema* schema = ops_.find(narrow.ops[0]);
    std::ranges::reverse(ours);
    return narrow.ops.size() == 1 && schema && schema->commutative && all_covered();
  }

  const OpSet& ops_;
  std::map<int, const Expr*> names_;
  int steps_ = 0;
};

int count_op_patterns(const lang::Expr& pattern) {
  int count = 0;
  lang::for_each_expr(
      pattern, [&](const lang::Expr& part) { count += part.kind == lang::Expr::Kind::OpCall; });
  return count;
}

bool subsumes(const lang::Definition& wide, const lang::Definition& narrow, const lang::Expr& part,
              const OpSet& ops) {
  Subsumption subsumption(ops);
  const lang::Clause& line = wide.clauses[0];
  if (&line != &lang::root_clause(wide) || line.targets.size() > 1 ||
      !subsumption.covers(line.values[0], part))
    return false;
  return std::ranges::all_of(wide.clauses, [&](const lang::Clause& guard) {
    return guard.kind != lang::Clause::Kind::Where ||
           std::ranges::any_of(narrow.clauses, [&](const lang::Clause& other) {
             return other.kind == guard.kind &&
                    subsumption.reads_alike(guard.values[0], other.values[0]);
           });
  });
}

/// The root, and the ops below it that every match has.
void collect_certain_parts(const lang::Expr& pattern, std::vector<const lang::Expr*>& parts) {
  using enum lang::Expr::Kind;
  if (parts.empty() || pattern.kind == OpCall) parts.push_back(&pattern);
  if (pattern.computed || pattern.optional_node ||
      (pattern.kind != OpCall && pattern.kind != Typed))
    return;
  for (const lang::Expr& child : pattern.children) collect_certain_parts(child, parts);
}

/// The engine may refuse a replacement, which no pattern shows.
bool fires_in_a_test(const lang::Definition& second, std::span<const lang::Definition* const> both,
                     const OpSet& ops, const Evaluator& evaluator) {
  return std::ranges::any_of(second.tests, [&](const lang::Definition& test) {
    try {
      const RewriteStats stats = TestCase(test, ops, evaluator).rewrite(both);
      return std::ranges::find(stats.rules, &second, &RuleStats::rule)->hits > 0;
    } catch (const Error&) {
      return false;
    }
  });
}

}  // namespace

bool shadows(const lang::Definition& first, const lang::Definition& second, bool is_earlier,
             const OpSet& ops, const Evaluator& evaluator) {
  const auto level = [](const lang::Definition& rule) {
    return std::pair(rule.phase, -rule.priority);
  };
  if ((!first.target.empty() && first.target != second.target) || level(first) > level(second))
    return false;
  std::vector<const lang::Expr*> parts;
  collect_certain_parts(lang::root_clause(second).values[0], parts);
  if (level(first) == level(second)) {
    // At one root the larger match goes first, and then the earlier rule.
    const bool is_one_line = &lang::root_clause(second) == second.clauses.data();
    if (!is_earlier || !is_one_line ||
        count_op_patterns(first.clauses[0].values[0]) < count_op_patterns(*parts[0]))
      return false;
    parts.resize(1);
  }
  return std::ranges::any_of(
             parts, [&](const lang::Expr* part) { return subsumes(first, second, *part, ops); }) &&
         !fires_in_a_test(second,
                          is_earlier ? std::array{&first, &second} : std::array{&second, &first},
                          ops, evaluator);
}

}  // namespace rw
