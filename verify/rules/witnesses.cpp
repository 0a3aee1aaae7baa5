#include "verify/rules/witnesses.h"

#include "engine/lang/analysis.h"

namespace rw::verify {

Witnesses::Witnesses(const lang::Definition& rule) : rule_(rule) {
  for (const lang::Definition* definition : lang::with_callees(rule)) {
    lang::for_each_expr(*definition, [&](const lang::Expr& expr) {
      if (expr.kind == lang::Expr::Kind::If) places_.emplace(&expr, places_.size());
    });
  }
}

void Witnesses::offer(const Instance& instance, const lang::BranchLog& log) {
  Witness offered{0};
  for (const NamedTensor& input : instance.inputs)
    offered.largest_tensor = std::max(offered.largest_tensor, input.tensor.count());
  for (const Value* constant : instance.graph.constants())
    offered.largest_tensor = std::max(offered.largest_tensor, constant->tensor.count());
  for (const auto& [choice, holds] : log.taken) {
    const auto place = places_.find(choice);
    if (place == places_.end()) continue;  // in an op's body
    Witness& known = by_branch_[{place->second, holds}];
    // The very smallest would be single elements, of which a proof says little.
    constexpr int64_t kSmallEnough = 200;
    if (known.instance && known.largest_tensor <= std::max(offered.largest_tensor, kSmallEnough))
      continue;
    if (!offered.instance) offered.instance = std::make_shared<Instance>(instance.clone());
    known = offered;
  }
}

std::vector<const Instance*> Witnesses::instances() const {
  std::vector<const Instance*> all;
  for (const auto& [branch, witness] : by_branch_) {
    if (std::ranges::count(all, witness.instance.get()) == 0) all.push_back(witness.instance.get());
  }
  return all;
}

bool Witnesses::cover_the_rule() const {
  bool covers = true;
  lang::for_each_expr(rule_, [&](const lang::Expr& expr) {
    if (expr.kind != lang::Expr::Kind::If) return;
    const size_t place = places_.at(&expr);
    covers &= by_branch_.contains({place, true}) == by_branch_.contains({place, false});
  });
  return covers;
}

int64_t Witnesses::largest_tensor() const {
  int64_t largest = 0;
  for (const auto& [branch, witness] : by_branch_)
    largest = std::max(largest, witness.largest_tensor);
  return largest;
}

}  // namespace rw::verify
