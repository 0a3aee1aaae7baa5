#include "engine/rewrite/apply/driver.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <set>

#include "engine/base/progress.h"
#include "engine/base/text.h"
#include "engine/lang/analysis.h"
#include "engine/ops/infer.h"
#include "engine/rewrite/apply/assumer.h"
#include "engine/rewrite/apply/captures.h"
#include "engine/rewrite/match/rule_index.h"

namespace rw::rewrite {
namespace {

constexpr int64_t kRewritesPerNode = 20, kSpareRewrites = 10'000;
constexpr size_t kGrowthFactor = 50, kSpareNodes = 2'000;

size_t count_nodes(const Graph& graph) {
  size_t count = graph.node_count();
  for (uint32_t id = 0; id < graph.node_id_limit(); ++id) {
    if (graph.node_at(id).is_removed()) continue;
    for (const Graph* subgraph : graph.node_at(id).subgraphs()) count += count_nodes(*subgraph);
  }
  return count;
}

/// Takes one graph to a fixed point of the rules in an index.
class FixedPoint {
 public:
  FixedPoint(Graph& graph, const OpSet& ops, const Evaluator& evaluator, const RuleIndex& index,
             const RewriteOptions& options, RewriteStats& stats, Assumer& assumer)
      : assumer_(assumer),
        index_(index),
        options_(options),
        stats_(stats),
        worklist_(graph, index, options.shuffle_seed),
        rewriter_(graph, ops, evaluator, worklist_),
        applier_(rewriter_),
        most_rewrites_(kSpareRewrites +
                       kRewritesPerNode * static_cast<int64_t>(graph.node_count())),
        most_nodes_(kSpareNodes + kGrowthFactor * graph.node_count()) {}

  /// Stops early if a rule asks for an assumption.
  void run(std::span<Value*> followed) {
    Progress progress("visiting nodes");
    while (const std::optional<Worklist::Item> item = worklist_.pop()) {
      progress.advance();
      if (item->level == 0) {
        clean_up(rewriter_, *item->node, stats_.cleanups);
      } else {
        visit(*item->node, item->level);
        if (assumer_.has_request()) break;
      }
    }
    for (Value*& value : followed) value = rewriter_.current(value);
  }

 private:
  /// Minus the size of a match, and the rule's place: the least goes first.
  using SizedRule = std::pair<int64_t, size_t>;

  /// Runs `work` on one rule's account.
  template <class Work>
  auto as_rule(size_t rule, Work work) {
    using Clock = std::chrono::steady_clock;
    RuleStats& stats = stats_.rules[rule];
    const Clock::time_point start = options_.timed ? Clock::now() : Clock::time_point();
    try {
      const auto result = work(*stats.rule);
      if (options_.timed)
        stats.seconds += std::chrono::duration<double>(Clock::now() - start).count();
      return result;
    } catch (const lang::BudgetError& error) {
      lang::Diagnostic report = error.diagnostics()[0];
      report.related.push_back(
          {stats.rule->name_span, fmt::format("while applying '{}'", stats.rule->name)});
      throw lang::DiagnosticError({report});
    }
  }

  void visit(Node& root, size_t level) {
    index_.find(root, level, found_);
    std::erase_if(found_, [&](size_t rule) {
      ++stats_.rules[rule].attempts;
      return !may_match(index_.outline(rule), root, &worklist_);
    });
    sized_.clear();
    for (size_t place = found_.size(); place-- > 0;) {
      const size_t rule = found_[place];
      const bool has_no_rival = place == 0 && sized_.empty();
      const size_t size = has_no_rival ? 1 : as_rule(rule, [&](auto& definition) {
        size_t most = 0;
        const auto measure = [&] { most = std::max(most, applier_.match_size(definition, root)); };
        if (assumer_.presumption().leans(measure)) measure();
        return most;
      });
      if (size > 0) sized_.emplace_back(-static_cast<int64_t>(size), rule);
    }
    std::ranges::sort(sized_);
    for (size_t next = 0; next < sized_.size(); ++next) {
      const size_t rule = sized_[next].second;
      // Guards may leave a rule with a smaller match than it promised; it then waits its turn.
      std::optional<SizedRule> smaller;
      const auto approve = [&](const Rewrite& rewrite) {
        const SizedRule actual{-std::ssize(rewrite.matched), rule};
        if (!smaller && next + 1 < sized_.size() && sized_[next + 1] < actual) smaller = actual;
        return !smaller && (!options_.observer || options_.observer->approve(rewrite));
      };
      if (as_rule(rule, [&](auto& definition) { return apply(definition, root, approve); })) {
        if (options_.observer) options_.observer->committed();
        if (!root.is_removed()) worklist_.push(root);
        return count_hit(rule);
      }
      if (assumer_.has_request()) return;
      if (smaller) sized_.insert(std::ranges::upper_bound(sized_, *smaller), *smaller);
    }
  }

  /// A rewrite that leans on a presumption is never committed. If the rule does as well without,
  /// that one is; otherwise the assumption is asked for.
  bool apply(const lang::Definition& rule, Node& root,
             absl::FunctionRef<bool(const Rewrite&)> approve) {
    const size_t presumed = Presumption::count();
    size_t presumed_size = 0;
    bool applied = false;
    const auto approve_if_proved = [&](const Rewrite& rewrite) {
      if (Presumption::count() == presumed) return approve(rewrite);
      if (presumed_size == 0) presumed_size = rewrite.matched.size();
      return false;
    };
    const auto attempt = [&] { applied = applier_.apply(rule, root, approve_if_proved, nullptr); };
    if (!assumer_.presumption().leans(attempt) || applied) return applied;
    const auto approve_if_as_large = [&](const Rewrite& rewrite) {
      return rewrite.matched.size() >= presumed_size && approve(rewrite);
    };
    if (applier_.apply(rule, root, approve_if_as_large, nullptr)) return true;
    if (presumed_size > 0) assumer_.request(rule.rank.phase == lang::Phase::Simplify);
    return false;
  }

  void count_hit(size_t rule) {
    ++stats_.rules[rule].hits;
    recent_[rewrites_++ % recent_.size()] = rule;
    const size_t nodes = rewriter_.graph().node_count();
    if (rewrites_ <= most_rewrites_ && nodes <= most_nodes_) return;
    std::string message =
        nodes > most_nodes_
            ? fmt::format("the rules keep growing the graph, now to {} nodes", nodes)
            : fmt::format("the rules have not settled after {} rewrites", rewrites_);
    const auto known = recent_.begin() + std::min(rewrites_, std::ssize(recent_));
    for (const size_t guilty : std::set(recent_.begin(), known)) {
      const lang::Definition& definition = *stats_.rules[guilty].rule;
      message += "\n" + lang::render({lang::Severity::Note, definition.name_span,
                                      fmt::format("'{}' is still firing", definition.name)});
    }
    throw Error(message);
  }

  Assumer& assumer_;
  const RuleIndex& index_;
  const RewriteOptions& options_;
  RewriteStats& stats_;
  Worklist worklist_;
  Rewriter rewriter_;
  RuleApplier applier_;
  std::vector<size_t> found_;
  std::vector<SizedRule> sized_;
  std::array<size_t, 64> recent_{};
  int64_t rewrites_ = 0, most_rewrites_;
  size_t most_nodes_;
};

size_t count_unknown_shapes(const Graph& graph) {
  size_t count = 0;
  for (uint32_t id = 0; id < graph.node_id_limit(); ++id) {
    const Node& node = graph.node_at(id);
    if (!node.is_removed()) count += std::ranges::count_if(node.outputs(), has_unknown_shape);
  }
  return count;
}

/// Takes a graph and the graphs inside it to a fixed point.
struct GraphRewrite {
  const OpSet& ops;
  const Evaluator& evaluator;
  const RuleIndex& index;
  const RewriteOptions& options;
  RewriteStats& stats;

  /// For the graph that `assumer` is of.
  void run_region(Graph& graph, std::span<Value*> followed, bool is_main, Assumer& assumer) const {
    for (run(graph, followed, is_main, assumer); assumer.has_request();
         run(graph, followed, is_main, assumer))
      assumer.grant();
  }

  void run(Graph& graph, std::span<Value*> followed, bool is_main, Assumer& assumer) const {
    constexpr int kMostRounds = 8;
    for (int round = 0; round < kMostRounds; ++round) {
      FixedPoint(graph, ops, evaluator, index, options, stats, assumer).run(followed);
      const bool released = run_subgraphs(graph, assumer);
      if (assumer.has_request()) return;
      // Folding may have settled dims that were unknown, further down than clean-ups look.
      const size_t unknown = is_main ? count_unknown_shapes(graph) : 0;
      if (unknown > 0) infer_graph(ops, graph);
      if (!released && (unknown == 0 || count_unknown_shapes(graph) >= unknown)) return;
    }
  }

  void run_branch(Graph& branch, const Node& holder, const Assumer& outer) const {
    const int64_t changes = stats.changes();
    Assumer assumer(branch, holder, outer);
    run_region(branch, {}, false, assumer);
    assumer.finish(stats.changes() > changes);
  }

  /// True if a subgraph no longer reads some outer value.
  bool run_subgraphs(Graph& graph, Assumer& assumer) const {
    bool released = false;
    for (uint32_t id = 0; id < graph.node_id_limit(); ++id) {
      Node& node = graph.node_at(id);
      if (node.is_removed() || node.attributes.empty()) continue;
      for (Graph* subgraph : node.subgraphs()) {
        if (assumer.has_request()) return released;
        refresh_captures(node, *subgraph);
        node.op == "If" ? run_branch(*subgraph, node, assumer) : run(*subgraph, {}, false, assumer);
      }
      released |= release_unread_captures(graph, node);
    }
    return released;
  }
};

}  // namespace

int64_t RewriteStats::hits() const {
  int64_t total = 0;
  for (const RuleStats& rule : rules) total += rule.hits;
  return total;
}

int64_t RewriteStats::changes() const {
  return hits() + cleanups.folded + cleanups.shapes_rebuilt + cleanups.branches_inlined;
}

std::string summarize(const RewriteStats& stats) {
  std::vector<RuleStats> fired;
  std::ranges::copy_if(stats.rules, std::back_inserter(fired), &RuleStats::hits);
  std::string text = fired.empty() ? "no rule fired\n" : "";
  for (const RuleStats& rule : fired)
    text += fmt::format("{:>6}  {}\n", rule.hits, rule.rule->name);
  return text + fmt::format("{} -> {}\n", stats.nodes_before,
                            counted(static_cast<int64_t>(stats.nodes_after), "node"));
}

RewriteStats rewrite_model(Model& model, std::span<const lang::Definition* const> rules,
                           const Evaluator& evaluator, const RewriteOptions& options) {
  RewriteStats stats{.nodes_before = count_nodes(model.graph)};
  for (const lang::Definition* rule : rules) stats.rules.push_back({rule});
  Assumer assumer(model);

  const auto run_phases = [&](lang::Phase first, lang::Phase last) {
    const RuleIndex index(rules, first, last);
    if (index.empty() && first == lang::Phase::Lower) return;
    GraphRewrite{model.ops, evaluator, index, options, stats}.run_region(
        model.graph, options.followed, true, assumer);
  };
  // Dims that only simplification settles must be known before a small rule can take the nodes
  // of a larger one.
  if (count_unknown_shapes(model.graph) > 0)
    run_phases(lang::Phase::Simplify, lang::Phase::Simplify);
  run_phases(lang::Phase::Simplify, lang::Phase::Fuse);
  run_phases(lang::Phase::Lower, lang::Phase::Lower);

  assumer.finish(stats.changes() > 0);
  stats.nodes_after = count_nodes(model.graph);
  return stats;
}

void probe_rule(Graph& graph, const OpSet& ops, const lang::Definition& rule,
                const Evaluator& evaluator,
                absl::FunctionRef<void(const Node& root, const Miss*)> report) {
  const RuleIndex index(std::array{&rule}, rule.rank.phase, rule.rank.phase);
  Worklist worklist(graph, index, std::nullopt);
  Rewriter rewriter(graph, ops, evaluator, worklist);
  RuleApplier applier(rewriter);
  const std::vector<OpName> roots = lang::top_ops(*lang::root_clause(rule).pattern).ops;
  while (const std::optional<Worklist::Item> item = worklist.pop()) {
    if (item->level > 0 || std::ranges::count(roots, item->node->op) == 0) continue;
    Miss miss;
    bool fits = false;
    applier.apply(
        rule, *item->node, [&](const Rewrite&) { return !(fits = true); }, &miss);
    report(*item->node, fits ? nullptr : &miss);
  }
}

}  // namespace rw::rewrite
