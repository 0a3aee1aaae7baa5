#include "engine/explain/shadowing.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "engine/base/refusable.h"
#include "engine/lang/analysis.h"
#include "engine/rewrite/apply/test_case.h"

namespace rw::explain {
namespace {

/// Decides whether one pattern matches all that another does.
class Subsumption {
 public:
  using Expr = lang::Expr;
  using Pattern = lang::Pattern;
  using Kind = Pattern::Kind;

  explicit Subsumption(const OpSet& ops) : ops_(ops) {}

  bool covers(const Pattern& wide, const Pattern& narrow) {
    const std::map<int, const Pattern*> saved = names_;
    if (covers_form(wide, narrow)) return true;
    names_ = saved;
    return false;
  }

  /// Whether two expressions are written alike, with names that `covers` has paired.
  bool reads_alike(const Expr& wide, const Expr& narrow) const {
    if (wide.kind != narrow.kind) return false;
    if (wide.kind == Expr::Kind::Name) {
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
  bool covers_form(const Pattern& wide, const Pattern& narrow) {
    constexpr int kMostSteps = 2000;
    if (++steps_ > kMostSteps) return false;
    const auto is_covered = [&](const Pattern& part) { return covers(wide, part); };
    const bool is_single = narrow.kind != Kind::Optional && !narrow.is_run();
    if (wide.kind == Kind::Computed)
      return narrow.kind == wide.kind && reads_alike(*wide.written, *narrow.written);
    if (wide.kind == Kind::Wildcard) return is_single;
    if (wide.kind == Kind::Name) {
      const Pattern& core = narrow.core();
      const auto [paired, is_new] = names_.try_emplace(wide.slot, &core);
      return is_single && (is_new || reads_alike(*wide.written, *core.written));
    }
    if (narrow.kind == Kind::Alternatives) return std::ranges::all_of(narrow.parts, is_covered);
    switch (wide.kind) {
      case Kind::Alternatives:
        return std::ranges::any_of(wide.parts,
                                   [&](const Pattern& part) { return covers(part, narrow); });
      case Kind::Bind: return covers(wide.label(), narrow) && covers(wide.inner(), narrow);
      case Kind::Shared:
        return covers(wide.inner(), narrow.kind == Kind::Shared ? narrow.inner() : narrow);
      case Kind::Optional:
        return covers(wide.inner(), narrow.kind == Kind::Optional ? narrow.inner() : narrow);
      case Kind::Const:
        if (narrow.kind == Pattern::Kind::Computed) return covers(wide.inner(), narrow);
        break;
      case Kind::Op:
        if (narrow.kind == Kind::Op) return covers_op(wide, narrow);
        break;
      default: break;
    }
    if (wide.kind == narrow.kind && wide.callee == narrow.callee &&
        cover_each(wide.wrapped, narrow.wrapped) && cover_each(wide.parts, narrow.parts))
      return true;
    return (narrow.kind == Kind::Typed || narrow.kind == Kind::Const) && is_covered(narrow.inner());
  }

  bool cover_each(auto&& wide, const std::vector<Pattern>& narrow) {
    return std::ranges::equal(wide, narrow,
                              [&](const Pattern& a, const Pattern& b) { return covers(a, b); });
  }

  bool covers_op(const Pattern& wide, const Pattern& narrow) {
    const auto is_listed = [&](OpName op) { return std::ranges::count(wide.ops, op) > 0; };
    if (narrow.is_optional_node || !std::ranges::all_of(narrow.ops, is_listed)) return false;
    // Inputs and extension attributes must be named even beside `...`.
    for (const Pattern& named : narrow.keywords) {
      const bool is_free =
          wide.is_open && named.slot < 0 && named.name.find('.') == std::string::npos;
      if (!is_free && !wide.keyword(named.name)) return false;
    }
    for (const Pattern& named : wide.keywords) {
      const Pattern* other = narrow.keyword(named.name);
      if (!other || !covers(named.inner(), other->inner())) return false;
    }
    if (narrow.is_open && !wide.is_open) return false;
    const auto all_covered = [&](auto&& ours) {
      const auto saved = names_;
      const bool covered = cover_each(ours, narrow.parts);
      if (!covered) names_ = saved;
      return covered;
    };
    if (all_covered(wide.parts)) return true;
    const Schema* schema = ops_.find(narrow.ops[0]);

    return narrow.ops.size() == 1 && schema && schema->commutative &&
           all_covered(std::views::reverse(wide.parts));
  }

  const OpSet& ops_;
  std::map<int, const Pattern*> names_;
  int steps_ = 0;
};

int count_op_patterns(const lang::Pattern& pattern) {
  int count = 0;
  lang::for_each_part(
      pattern, [&](const lang::Pattern& part) { count += part.kind == lang::Pattern::Kind::Op; });
  return count;
}

bool subsumes(const lang::Definition& wide, const lang::Definition& narrow,
              const lang::Pattern& part, const OpSet& ops) {
  Subsumption subsumption(ops);
  const lang::Clause& line = wide.clauses[0];
  if (&line != &lang::root_clause(wide) || line.targets.size() > 1 ||
      !subsumption.covers(*line.pattern, part))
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
void collect_certain_parts(const lang::Pattern& pattern, std::vector<const lang::Pattern*>& parts) {
  using enum lang::Pattern::Kind;
  if (parts.empty() || pattern.kind == Op) parts.push_back(&pattern);
  if (pattern.kind == Typed) return collect_certain_parts(pattern.inner(), parts);
  if (pattern.kind != Op || pattern.is_optional_node) return;
  for (const lang::Pattern& child : pattern.parts) collect_certain_parts(child, parts);
}

/// The engine may refuse a replacement, which no pattern shows.
bool fires_in_a_test(const lang::Definition& second, std::span<const lang::Definition* const> both,
                     const OpSet& ops, const Evaluator& evaluator) {
  return std::ranges::any_of(second.tests, [&](const lang::Definition& test) {
    const auto stats =
        refusing_bad_input([&] { return rewrite::TestCase(test, ops, evaluator).rewrite(both); });
    return stats && std::ranges::find(stats->rules, &second, &rewrite::RuleStats::rule)->hits > 0;
  });
}

}  // namespace

bool shadows(const lang::Definition& first, const lang::Definition& second, bool is_earlier,
             const OpSet& ops, const Evaluator& evaluator) {
  if ((!first.pack.empty() && first.pack != second.pack) ||
      (!first.target.empty() && first.target != second.target) || first.rank > second.rank)
    return false;
  std::vector<const lang::Pattern*> parts;
  collect_certain_parts(*lang::root_clause(second).pattern, parts);
  if (first.rank == second.rank) {
    // At one root the larger match goes first, and then the earlier rule.
    const bool is_one_line = &lang::root_clause(second) == second.clauses.data();
    if (!is_earlier || !is_one_line ||
        count_op_patterns(*first.clauses[0].pattern) < count_op_patterns(*parts[0]))
      return false;
    parts.resize(1);
  }
  return std::ranges::any_of(
             parts,
             [&](const lang::Pattern* part) { return subsumes(first, second, *part, ops); }) &&
         !fires_in_a_test(second,
                          is_earlier ? std::array{&first, &second} : std::array{&second, &first},
                          ops, evaluator);
}

}  // namespace rw::explain
