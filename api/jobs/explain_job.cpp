#include "api/jobs/explain_job.h"

#include "engine/explain/selection.h"
#include "engine/explain/sites/nearest.h"
#include "engine/passes/fix_dims.h"
#include "engine/rewrite/apply/target.h"
#include "runtime/backends/reference/evaluator.h"

namespace rw::jobs {

explain::Explanation run_job(const ExplainJob& job, const lang::Program& given, Model model) {
  const lang::Program program =
      lang::with_shipped_packs(lang::with_shipped_target(given, job.target), job.lossy);
  const explain::Rules rules = rewrite::rules_for_target(program, job.target, job.lossy);
  const lang::Definition* rule =
      job.rule.empty() && !job.at.empty() ? nullptr : &explain::find_rule(rules, job.rule);
  rewrite::add_ops_for_target(model, program, job.target);
  passes::fix_dims(model, job.dims);
  if (!job.at.empty())
    return explain::explain_node(job.at, rule, rules, std::move(model), reference_evaluator(),
                                 job.causes);
  return explain::explain_rule(*rule, program, job.target, rules, model, reference_evaluator(),
                               job.causes);
}

}  // namespace rw::jobs
