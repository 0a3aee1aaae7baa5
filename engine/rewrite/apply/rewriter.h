#pragma once

// Transactions on a graph.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/ops/builder.h"
#include "engine/rewrite/match/equivalence.h"
#include "engine/rewrite/match/worklist.h"

namespace rw::rewrite {

struct Replacement {
  Value* from;
  Value* to;
};

/// The one place where a graph changes during rewriting. A change is drafted with the builder,
/// and then either rolled back or committed.
class Rewriter {
 public:
  /// Where a draft starts: nodes and values from these ids on are new.
  struct Checkpoint {
    uint32_t nodes, values;
  };

  Rewriter(Graph& graph, const OpSet& ops, const Evaluator& evaluator, Worklist& worklist);

  Graph& graph() const { return graph_; }
  const OpSet& ops() const { return builder_.ops(); }
  const Evaluator& evaluator() const { return evaluator_; }
  Builder& builder() { return builder_; }
  Worklist& worklist() const { return worklist_; }

  Checkpoint begin() const { return {graph_.node_id_limit(), graph_.value_id_limit()}; }
  void roll_back(Checkpoint draft);
  /// Why these replacements would change a type or a shape, or make a cycle; empty if they are
  /// fine. If the match `has_unknown_op`, only the rule knows what that gives, and the file's hint
  /// can bear it out.
  std::optional<std::string> find_fault(std::span<const Replacement> replacements,
                                        bool has_unknown_op) const;
  /// Whether the draft only builds again what is there.
  bool changes_nothing(Checkpoint draft, std::span<const Replacement> replacements) const;
  /// Merges the draft with equal nodes, makes all readers read the new values, removes what is
  /// then dead, and tells the worklist. An output keeps its name, through an Identity if need be.
  void commit(Checkpoint draft, std::vector<Replacement> replacements);
  /// Removes the node if nothing reads it, and so on upward.
  void remove_if_dead(Node& node);

  /// What stands in the place of a value that may have been replaced.
  Value* current(Value* value) const;
  /// A settled value is not rebuilt as a shape computation. What replaces one is settled too, so
  /// that no rule can be undone for ever.
  bool is_settled(const Value& value) const {
    return value.id() < settled_.size() && settled_[value.id()];
  }
  void settle(const Value& value);

 private:
  bool makes_cycle(std::span<const Replacement> replacements) const;
  void adopt_nodes(Checkpoint draft, std::span<Replacement> replacements);
  void replace(Value& from, Value& to);
  void keep_output_name(Value& from, Value& to);
  void push_readers_back(Node& node);
  void forward(const Value& from, Value& to);

  Graph& graph_;
  const Evaluator& evaluator_;
  Worklist& worklist_;
  Builder builder_;
  std::vector<Value*> forwarded_;
  std::vector<bool> settled_;
};

}  // namespace rw::rewrite
