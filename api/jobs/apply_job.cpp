#include "api/jobs/apply_job.h"

#include <algorithm>
#include <cmath>

#include "api/jobs/given_inputs.h"
#include "engine/base/refusable.h"
#include "engine/base/text.h"
#include "engine/explain/mistakes/mistakes.h"
#include "engine/explain/near_misses.h"
#include "engine/explain/report.h"
#include "engine/explain/rivals.h"
#include "engine/explain/unknown_ops.h"
#include "engine/io/model_file.h"
#include "engine/ops/input_dims.h"
#include "engine/passes/fix_dims.h"
#include "engine/rewrite/apply/target.h"
#include "runtime/backends/reference/evaluator.h"
#include "verify/model/model_check.h"
#include "verify/model/output_error.h"
#include "verify/model/sample_inputs.h"

namespace rw::jobs {
namespace {

void check_options(const ApplyJob& job) {
  if (job.tolerance && !(*job.tolerance >= 0)) fail("the tolerance cannot be {}", *job.tolerance);
  if (!job.output.empty()) check_model_destination(job.output);
  if (!job.report.empty()) explain::check_report_destination(job.report);
}

/// Says how far the lossy rules have moved the outputs, and fails if that is past the tolerance.
void report_loss(const ApplyJob& job, Model original, const Model& result,
                 const std::optional<NamedTensors>& given, ApplyOutcome& outcome) {
  const auto errors = refusing_bad_input([&] {
    const NamedTensors inputs = given ? *given : verify::sample_inputs(original);
    return verify::measure_output_errors(std::move(original), result.clone(), inputs);
  });
  if (!errors) {
    const std::string problem =
        "the error at the outputs cannot be measured: " + errors.refusal().reason;
    return job.tolerance ? outcome.failures.push_back(problem)
                         : outcome.warnings.push_back("warning: " + problem);
  }
  std::vector<std::string> worst;
  for (const auto& [name, error] : *errors) {
    outcome.errors[name] = error;
    if (worst.size() < 3) worst.push_back(fmt::format("{} {:.2g}%", printable(name), 100 * error));
    if (error > job.tolerance.value_or(INFINITY))
      outcome.failures.push_back(
          fmt::format("'{}' is off by {:.3g}, past the tolerance", printable(name), error));
  }
  outcome.summary += fmt::format("error on {} inputs: {}\n", given ? "the given" : "made-up",
                                 list_some(worst, std::ssize(*errors)));
}

}  // namespace

ApplyOutcome run_job(const ApplyJob& job, const lang::Program& given, Model& model) {
  const lang::Program program =
      lang::with_shipped_packs(lang::with_shipped_target(given, job.target), job.lossy);
  const explain::Rules known = rewrite::rules_for_target(program, job.target, job.lossy);
  explain::Rules rules = explain::select_rules(known, job.only, job.skip);
  explain::SiteFilter sites(known, job.skip);
  const std::vector<explain::Requirement> requirements =
      explain::parse_requirements(rules, job.required);
  check_options(job);
  rewrite::add_ops_for_target(model, program, job.target);
  passes::fix_dims(model, job.dims);
  std::optional<NamedTensors> inputs = job.given_inputs;
  if (inputs) adopt_input_types(model.graph, *inputs);
  if (!job.inputs.empty()) inputs = load_inputs(job.inputs, model.graph);
  std::optional<Model> original;
  if (!job.lossy.empty()) original = model.clone();
  std::optional<verify::ModelCheck> check;
  if (job.verifies) check.emplace(model.clone(), inputs, original ? std::nullopt : job.tolerance);

  const bool reports = !job.report.empty();
  const explain::OpCounts ops_before =
      reports ? explain::count_ops(model.graph) : explain::OpCounts();
  explain::History history(model.ops);
  explain::NearMissWatch watch(model, reference_evaluator(),
                               reports || job.traces ? &history : nullptr);
  const auto rewrite = [&](Model& subject, rewrite::RewriteObserver& observer) {
    sites.next = &observer;
    return rewrite::rewrite_for_target(
        subject, program, job.target, rules, reference_evaluator(),
        {.shuffle_seed = job.shuffle_seed, .timed = reports, .observer = &sites});
  };
  const explain::Warnings mistakes = explain::find_mistakes(given, &model);
  explain::RivalWatch rivals(explain::own_rules_among(rules), model.ops, reference_evaluator(),
                             false);
  rivals.next = &watch;
  const rewrite::RewriteStats stats = rewrite(model, rivals);

  ApplyOutcome outcome{summarize(stats) + describe_assumptions(model.graph)};
  for (size_t i = 0; job.traces && i < history.entries().size(); ++i)
    outcome.trace.push_back(explain::to_diff(history.entries()[i], i + 1) + "\n");
  for (const rewrite::RuleStats& rule : stats.rules) outcome.hits[rule.rule->name] = rule.hits;
  outcome.failures = explain::unmet_requirements(requirements, stats);
  outcome.warnings = sites.warnings();
  if (original) report_loss(job, original->clone(), model, inputs, outcome);
  if (check) {
    // Only exact rules can keep the results, so they are checked by themselves.
    std::erase_if(rules, [](const lang::Definition* rule) { return !rule->pack.empty(); });
    rewrite::RewriteObserver nobody;
    const int64_t hits = original ? rewrite(*original, nobody).hits() : stats.hits();
    const Model& exact = original ? *original : model;
    check->try_bounds_of(exact);
    if (check->find_fault(exact.clone())) {
      outcome.failures.push_back(check->blame(rewrite, hits));
    } else {
      outcome.summary +=
          fmt::format("verified{}: the same results on {}\n",
                      original ? " without the lossy rules" : "", check->describe_inputs());
    }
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
  const auto warnings = std::back_inserter(outcome.warnings);
  std::ranges::transform(mistakes, warnings, lang::render);
  std::ranges::copy(rivals.warnings(), warnings);
  // A lowered model no longer shows which fusions were missed.
  if (job.target.empty()) std::ranges::copy(watch.warnings(stats), warnings);
  std::ranges::copy(explain::advise_on_unknown_ops(model, rules), warnings);
  if (check) std::ranges::copy(check->caveats(), warnings);
  return outcome;
}

}  // namespace rw::jobs
