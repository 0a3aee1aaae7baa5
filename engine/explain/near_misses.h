#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "engine/rewrite/driver.h"

namespace rw {

/// Finds the one layer that a fusion lost: a rule that took many sites and narrowly missed a few.
class NearMissWatch : public RewriteObserver {
 public:
  /// `next`, which may be null, sees the rewrites too.
  explicit NearMissWatch(RewriteObserver* next) : next_(next) {}

  bool approve(const Rewrite& rewrite) override;
  void committed() override {
    if (next_) next_->committed();
  }

  /// A warning for each such rule, from a bounded search of the rewritten model.
  std::vector<std::string> warnings(Model& model, const RewriteStats& stats,
                                    const Evaluator& evaluator) const;

  /// What a rule's sites were like.
  struct Sites {
    size_t fewest_nodes = SIZE_MAX;
    std::vector<OpName> root_ops;
  };

 private:
  RewriteObserver* next_;
  std::unordered_map<const lang::Definition*, Sites> sites_;
};

}  // namespace rw
