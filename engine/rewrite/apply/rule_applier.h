#pragma once

// Tries one rule at one root: match, guards, replacement.

#include "engine/rewrite/apply/rewriter.h"
#include "engine/rewrite/match/matcher.h"

namespace rw::rewrite {

/// One rewrite, as it is about to be committed: both the old and the new nodes are in the graph.
struct Rewrite {
  const lang::Definition& rule;
  const Graph& graph;
  /// Root first, each once.
  std::vector<Node*> matched;
  std::span<const Replacement> replacements;
  /// The nodes from this id on are new. Some may be unused, or turn out to exist already.
  uint32_t first_new_node;
  /// For a rule with `within`: adds the nodes that compute its bound. Throws if that has no value.
  absl::FunctionRef<Value*()> build_bound;

  bool is_lossy() const { return rule.clauses.back().bound.has_value(); }
};

/// Takes one rule from its match, through its guards and its replacement, to the rewriter.
class RuleApplier {
 public:
  explicit RuleApplier(Rewriter& rewriter);

  /// The most nodes that the rule's pattern matches at `root`; 0 if none. Guards are not run.
  size_t match_size(const lang::Definition& rule, Node& root);
  /// Applies the first match that the engine and `approve` accept. `miss` may be null.
  bool apply(const lang::Definition& rule, Node& root,
             absl::FunctionRef<bool(const Rewrite&)> approve, Miss* miss);

 private:
  std::vector<Node*> matched_nodes() const;
  lang::Datum::List targets(const lang::Definition& rule, const Node& root);
  bool is_contained(const lang::Definition& rule, const lang::Datum::List& targets,
                    uint32_t node_limit);
  std::vector<Replacement> build(const lang::Clause& rewrite, const lang::Datum::List& targets);
  void offer_shapes();

  Rewriter& rewriter_;
  lang::Interpreter interpreter_;
  Matcher matcher_;
  lang::Frame frame_;
};

}  // namespace rw::rewrite
