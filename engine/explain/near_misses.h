#pragma once

// The warning of a fusion that was narrowly missed.

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/rewrite/apply/driver.h"

namespace rw::explain {

/// Finds the one layer that a fusion lost: a rule that took many sites and narrowly missed a few.
class NearMissWatch : public rewrite::RewriteObserver {
 public:
  /// `next`, which may be null, sees the rewrites too.
  NearMissWatch(Model& model, const Evaluator& evaluator, rewrite::RewriteObserver* next)
      : model_(model), evaluator_(evaluator), next_(next) {}

  bool approve(const rewrite::Rewrite& rewrite) override;
  void committed() override {
    if (next_) next_->committed();
  }

  /// A warning for each such rule, from a bounded search once the model is rewritten.
  std::vector<std::string> warnings(const rewrite::RewriteStats& stats) const;

  /// What a rule's sites were like.
  struct Sites {
    size_t fewest_nodes = SIZE_MAX;
    std::vector<OpName> root_ops;
    int64_t count = 0;
    /// For a large fusion: the graph when its turn ended, before smaller rules took apart what it
    /// had missed. Null if it fired again later.
    std::shared_ptr<Graph> after_turn;
    bool has_had_turn = false, missed_none = false;
  };

 private:
  void end_turns_before(const rewrite::Rewrite& rewrite);

  Model& model_;
  const Evaluator& evaluator_;
  rewrite::RewriteObserver* next_;
  std::unordered_map<const lang::Definition*, Sites> sites_;
};

}  // namespace rw::explain
