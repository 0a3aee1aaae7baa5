#include "verify/rules/judge/trial.h"

#include "engine/base/refusable.h"
#include "engine/base/text.h"
#include "engine/lang/analysis.h"
#include "engine/lang/eval/branch_log.h"
#include "engine/ops/filled_dims.h"

namespace rw::verify {

int64_t TrialRunner::rewrite(const Instance& instance, const Evaluator& evaluator,
                             rewrite::RewriteObserver* observer) {
  shell_.graph = instance.graph.clone();
  assume_by_name(shell_);
  return rewrite::rewrite_model(shell_, std::array{&rule_}, evaluator, {.observer = observer})
      .hits();
}

std::unique_ptr<Trial> TrialRunner::run(const Instance& instance) {
  auto trial = std::make_unique<Trial>(ops());
  if (rewrite(instance, trial->log, &trial->bounds) == 0) return nullptr;
  trial->rewritten = std::move(shell_.graph);
  return trial;
}

std::string TrialRunner::outcome_on(const Instance& instance) {
  const lang::BranchLog branches;
  const auto trial = refusing_bad_input([&] { return run(instance); });
  if (!trial || !*trial) return "";
  std::string ways;
  lang::for_each_expr(rule_, [&](const lang::Expr& expr) {
    if (expr.kind == lang::Expr::Kind::If)
      ways += branches.taken.contains({&expr, true}) ? '1' : '0';
  });
  const auto op_of = [](const Node* node) { return node->op.str(); };
  return ways + join(instance.graph.sorted_nodes(), " ", op_of) + ">" +
         join((*trial)->rewritten.sorted_nodes(), " ", op_of);
}

std::optional<std::string> TrialRunner::find_runaway(const Instance& instance) {
  const auto hits =
      refusing_bad_input([&] { return rewrite(instance, reference_evaluator(), nullptr); });
  if (hits || hits.refusal().reason.find("is still firing") == std::string::npos)
    return std::nullopt;
  return "it never stops firing: " +
         hits.refusal().reason.substr(0, hits.refusal().reason.find('\n'));
}

}  // namespace rw::verify
