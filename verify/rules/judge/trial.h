#pragma once

// Applies one rule to instances.

#include <memory>

#include "verify/rules/instances/instance.h"
#include "verify/rules/judge/bound_check.h"

namespace rw::verify {

/// An instance after the rule's first few rewrites, which show what it does.
struct Trial {
  static constexpr int64_t kMostRewrites = 6;

  explicit Trial(const OpSet& ops) : bounds(ops, log, kMostRewrites) {}

  FoldLog log;
  BoundCheck bounds;
  Graph rewritten;
};

class TrialRunner {
 public:
  TrialRunner(const lang::Definition& rule, const OpSet& ops) : rule_(rule), shell_{.ops = ops} {}

  const OpSet& ops() const { return shell_.ops; }
  /// Null if the rule does not fire. Throws if the instance is ill formed.
  std::unique_ptr<Trial> run(const Instance& instance);
  /// The ways of the rule's `if`s and the ops before and after, or empty if the rule does not fire.
  std::string outcome_on(const Instance& instance);
  /// Why `apply` would give up on the instance, if it would.
  std::optional<std::string> find_runaway(const Instance& instance);

 private:
  int64_t rewrite(const Instance& instance, const Evaluator& evaluator,
                  rewrite::RewriteObserver* observer);

  const lang::Definition& rule_;
  Model shell_;
};

}  // namespace rw::verify
