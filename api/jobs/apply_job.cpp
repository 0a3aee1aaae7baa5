#include "api/jobs/apply_job.h"

#include <algorithm>

#include "api/jobs/given_inputs.h"
#include "engine/base/text.h"
#include "engine/explain/near_misses.h"
#include "engine/explain/report.h"
#include "engine/io/model_file.h"
#include "engine/ops/input_dims.h"
#include "engine/passes/fix_dims.h"
#include "engine/rewrite/apply/target.h"
#include "runtime/backends/reference/evaluator.h"
#include "verify/model/model_check.h"

namespace rw::jobs {
namespace {

void check_destinations(const ApplyJob& job) {
  if (!job.output.empty()) check_model_destination(job.output);
  if (!job.report.empty()) explain::check_report_destination(job.report);
}

std::string trace_of(const explain::History& history) {
  std::string text;
  size_t number = 0;
  for (const explain::History::Entry& entry : history.entries())
    text += explain::to_diff(entry, ++number) + "\n";
  return text;
}

}  // namespace

ApplyOutcome run_job(const ApplyJob& job, const lang::Program& given, Model& model) {
  const lang::Program program = lang::with_shipped_target(given, job.target);
  const explain::Rules rules =
      explain::select_rules(rewrite::rules_for_target(program, job.target), job.only, job.skip);
  const std::vector<explain::Requirement> requirements =
      explain::parse_requirements(rules, job.required);
  check_destinations(job);
  rewrite::add_ops_for_target(model, program, job.target);
  passes::fix_dims(model, job.dims);
  std::optional<verify::ModelCheck> check;
  if (job.verifies) {
    check.emplace(
        model.clone(),
        job.inputs.empty() ? std::nullopt : std::optional(load_inputs(job.inputs, model.graph)),
        job.tolerance);
  }

  const bool reports = !job.report.empty();
  const explain::OpCounts ops_before =
      reports ? explain::count_ops(model.graph) : explain::OpCounts();
  explain::History history(model.ops);
  explain::NearMissWatch watch(model, reports || job.traces ? &history : nullptr);
  const auto rewrite = [&](Model& subject, rewrite::RewriteObserver& observer) {
    return rewrite::rewrite_for_target(
        subject, program, job.target, rules, reference_evaluator(),
        {.shuffle_seed = job.shuffle_seed, .timed = reports, .observer = &observer});
  };
  const rewrite::RewriteStats stats = rewrite(model, watch);

  ApplyOutcome outcome{(job.traces ? trace_of(history) : "") + summarize(stats) +
                       describe_assumptions(model.graph)};
  for (const rewrite::RuleStats& rule : stats.rules) outcome.hits[rule.rule->name] = rule.hits;
  outcome.failures = explain::unmet_requirements(requirements, stats);
  if (check) check->try_bounds_of(model);
  if (check && check->find_fault(model.clone())) {
    outcome.failures.push_back(check->blame(rewrite, stats.hits()));
  } else if (check) {
    outcome.summary += fmt::format("verified: the same results on {}\n", check->describe_inputs());
  }
  if (outcome.failures.empty() && !job.output.empty()) {
    save_model(model, job.output);
    outcome.summary += fmt::format("wrote {}\n", printable(job.output.string()));
  }
  if (reports) {
    explain::save_report(
        {job.source.string(), ops_before, model.graph, stats, history, outcome.failures},
        job.report);
    outcome.summary += fmt::format("wrote {}\n", printable(job.report.string()));
  }
  // A lowered model no longer shows which fusions were missed.
  if (job.target.empty()) outcome.warnings = watch.warnings(stats, reference_evaluator());
  if (check) std::ranges::copy(check->caveats(), std::back_inserter(outcome.warnings));
  return outcome;
}

}  // namespace rw::jobs
