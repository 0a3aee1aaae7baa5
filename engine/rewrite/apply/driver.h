#pragma once

// The worklist driver, which applies rules until none fires.

#include <optional>
#include <span>

#include "engine/ops/model.h"
#include "engine/rewrite/apply/cleanup.h"
#include "engine/rewrite/apply/rule_applier.h"

namespace rw::rewrite {

/// Sees the rewrites as they happen, for traces, reports and verification.
class RewriteObserver {
 public:
  virtual ~RewriteObserver() = default;
  /// False refuses the rewrite, as a failed guard would.
  virtual bool approve(const Rewrite&) { return true; }
  /// The rewrite that was last approved is in the graph.
  virtual void committed() {}
};

struct RewriteOptions {
  /// Visits nodes in a seeded random order. Good rules give the same result.
  std::optional<uint64_t> shuffle_seed;
  /// Fills in `RuleStats::seconds`, at some cost.
  bool timed = false;
  RewriteObserver* observer = nullptr;
  /// Values of the main graph, which are updated to what stands in their place.
  std::span<Value*> followed;
};

struct RuleStats {
  const lang::Definition* rule;
  int64_t hits = 0, attempts = 0;
  double seconds = 0;
};

struct RewriteStats {
  /// In the order given.
  std::vector<RuleStats> rules;
  CleanupCounts cleanups;
  /// With the nodes in subgraphs.
  size_t nodes_before = 0, nodes_after = 0;

  int64_t hits() const;
  /// With the clean-ups that may rely on inferred facts.
  int64_t changes() const;
};

/// What fired and how often, and the node counts, as lines for the terminal.
std::string summarize(const RewriteStats& stats);

/// Applies the rules to a fixed point, and records in the model what they assumed of its
/// input dims. `model.ops` must have the ops that the rules use. Throws when a budget runs out,
/// naming the rules; the model is then valid, but half rewritten.
RewriteStats rewrite_model(Model& model, std::span<const lang::Definition* const> rules,
                           const Evaluator& evaluator, const RewriteOptions& options = {});

/// Tries a rule at each node of an inferred graph that could be its root, and changes nothing.
/// `report` gets the root and how near it came, or null where the rule would fire.
void probe_rule(Graph& graph, const OpSet& ops, const lang::Definition& rule,
                const Evaluator& evaluator,
                absl::FunctionRef<void(const Node& root, const Miss*)> report);

}  // namespace rw::rewrite
