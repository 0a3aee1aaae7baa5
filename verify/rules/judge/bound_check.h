#pragma once

// Holds lossy rewrites to the bounds that they state.

#include "engine/rewrite/apply/driver.h"
#include "verify/rules/judge/judge.h"

namespace rw::verify {

/// Lets a few rewrites through, or all, and keeps a judge for each that is lossy.
class BoundCheck : public rewrite::RewriteObserver {
 public:
  BoundCheck(const OpSet& ops, const FoldLog& log, int64_t most_rewrites = INT64_MAX)
      : ops_(ops), log_(log), left_(most_rewrites) {}

  bool approve(const rewrite::Rewrite& rewrite) override;

  /// Whether it has refused one because there were too many.
  bool has_run_out() const { return left_ < 0; }
  /// If so, the whole results may differ, and only `compare` can judge them.
  bool has_lossy_rewrites() const { return !judges_.empty(); }
  Judgement compare(const NamedTensors& inputs) const;

 private:
  const OpSet& ops_;
  const FoldLog& log_;
  int64_t left_;
  std::vector<Judge> judges_;
};

}  // namespace rw::verify
