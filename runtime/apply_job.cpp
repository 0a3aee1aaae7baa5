#include "runtime/apply_job.h"

#include "engine/base/text.h"
#include "engine/explain/near_misses.h"
#include "engine/explain/report.h"
#include "engine/io/model_file.h"
#include "engine/rewrite/job.h"
#include "engine/rewrite/target.h"
#include "runtime/reference/evaluator.h"
#include "runtime/run_report.h"
#include "runtime/verify/model_check.h"

namespace rw {
namespace {

void check_destinations(const ApplyJob& job) {
  if (!job.output.empty()) check_model_destination(job.output);
  if (job.report.empty()) return;
  check_report_destination(job.report);
  for (const std::filesystem::path& other : {job.source, job.output, job.inputs}) {
    if (!other.empty() &&
        weakly_canonical(absolute(other)) == weakly_canonical(absolute(job.report)))
      fail("the report would overwrite {}", printable(other.string()));
  }
}

std::optional<ModelCheck> prepare_check(const ApplyJob& job, const Model& model) {
  if (!job.verifies) return std::nullopt;
  return ModelCheck(model.clone(), job.inputs.empty()
                                       ? std::nullopt
                                       : std::optional(load_inputs(job.inputs, model.graph)));
}

std::string trace_of(const History& history) {
  std::string text;
  size_t number = 0;
  for (const History::Entry& entry : history.entries()) text += to_diff(entry, ++number) + "\n";
  return text;
}

}  // namespace

ApplyOutcome run_job(const ApplyJob& job, const lang::Program& given, Model& model) {
  const lang::Program program = lang::with_shipped_target(given, job.target);
  const Rules rules = select_rules(rules_for_target(program, job.target), job.only, job.skip);
  const std::vector<Requirement> requirements = parse_requirements(rules, job.required);
  check_destinations(job);
  add_ops_for_target(model, program, job.target);
  fix_dims(model, job.dims);
  const std::optional<ModelCheck> check = prepare_check(job, model);

  const bool reports = !job.report.empty();
  const OpCounts ops_before = reports ? count_ops(model.graph) : OpCounts();
  History history(model.ops);
  NearMissWatch watch(model, reports || job.traces ? &history : nullptr);
  const auto rewrite = [&](Model& subject, RewriteObserver& observer) {
    return rewrite_for_target(
        subject, program, job.target, rules, reference_evaluator(),
        {.shuffle_seed = job.shuffle_seed, .timed = reports, .observer = &observer});
  };
  const RewriteStats stats = rewrite(model, watch);

  ApplyOutcome outcome{(job.traces ? trace_of(history) : "") + summarize(stats)};
  for (const RuleStats& rule : stats.rules) outcome.hits[rule.rule->name] = rule.hits;
  outcome.failures = unmet_requirements(requirements, stats);
  if (check && check->find_fault(model.clone())) {
    outcome.failures.push_back(check->blame(rewrite, stats.hits()));
  } else if (check) {
    outcome.summary += fmt::format("verified: the same results on {}\n", check->describe_inputs());
  }
  if (outcome.failures.empty() && !job.output.empty()) {
    save_model(model, job.output);
    outcome.summary += fmt::format("wrote {}\n", printable(job.output.string()));
    if (reports) {
      save_report({job.source.string(), ops_before, model.graph, stats, history}, job.report);
      outcome.summary += fmt::format("wrote {}\n", printable(job.report.string()));
    }
  }
  // A lowered model no longer shows which fusions were missed.
  if (job.target.empty()) outcome.warnings = watch.warnings(stats, reference_evaluator());
  return outcome;
}

}  // namespace rw
