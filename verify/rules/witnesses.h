#pragma once

// Keeps the smallest instance for each way that a rule's `if`s have gone. A proof on other
// instances would say nothing of that branch.

#include <map>

#include "engine/lang/eval/branch_log.h"
#include "verify/rules/instances/instance.h"

namespace rw::verify {

class Witnesses {
 public:
  explicit Witnesses(const lang::Definition& rule);

  /// The rule fired on the instance, and took these branches.
  void offer(const Instance& instance, const lang::BranchLog& log);
  /// In the order of the rule's text.
  std::vector<const Instance*> instances() const;
  /// False if an `if` in the rule's own lines has gone only one way.
  bool cover_the_rule() const;
  /// The most elements in a tensor of any of them.
  int64_t largest_tensor() const;

 private:
  struct Witness {
    int64_t largest_tensor;
    std::shared_ptr<const Instance> instance;
  };

  const lang::Definition& rule_;
  std::map<const lang::Expr*, size_t> places_;
  std::map<std::pair<size_t, bool>, Witness> by_branch_;
};

}  // namespace rw::verify
