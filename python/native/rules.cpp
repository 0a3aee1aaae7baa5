// Loaded rules, and the jobs that use them.

#include "api/jobs/apply_job.h"
#include "api/jobs/explain_job.h"
#include "api/jobs/grad_job.h"
#include "engine/explain/catalogue.h"
#include "engine/explain/sites/extract.h"
#include "engine/explain/sites/find.h"
#include "engine/explain/warnings.h"
#include "engine/lang/syntax/format.h"
#include "python/native/binding.h"
#include "runtime/backends/reference/evaluator.h"
#include "verify/gradients/derivative_verifier.h"

namespace rw::python {
namespace {

using lang::Program;
using Names = std::vector<std::string>;
using Sources = std::map<std::string, std::string>;

/// With its tests, which point into it.
struct TestList {
  explicit TestList(const Program& given) : program(given), tests(verify::find_tests(program)) {}

  Program program;
  std::vector<verify::RuleTest> tests;
};

void collect_sources(const lang::Module& module, Sources& sources) {
  if (!sources.emplace(module.source.name, module.source.text).second) return;
  for (const auto& imported : module.imports) collect_sources(*imported, sources);
}

/// What `lang::load_program_sources` needs to load it again anywhere.
std::pair<Names, Sources> sources_of(const Program& program) {
  std::pair<Names, Sources> files;
  for (const auto& module : program.modules) {
    files.first.push_back(module->source.name);
    collect_sources(*module, files.second);
  }
  return files;
}

auto apply(const Program& program, const Model& model, jobs::ApplyJob job,
           const std::optional<GivenTensors>& inputs) {
  if (inputs) job.given_inputs = borrow(*inputs);
  const LongJob long_job;
  Model rewritten = model.clone();
  const jobs::ApplyOutcome outcome = jobs::run_job(job, program, rewritten);
  return std::tuple(std::move(rewritten), outcome.hits, outcome.warnings, outcome.errors,
                    outcome.trace, outcome.failures);
}

auto differentiate(const Program& program, const Model& model, const Names& wrt,
                   bool weights_as_inputs, bool fuses) {
  Model both = model.clone();
  const jobs::GradOutcome outcome =
      jobs::run_job(jobs::GradJob{wrt, weights_as_inputs, fuses}, program, both);
  return std::tuple(std::move(both), outcome.wrt, outcome.warnings);
}

auto explain_rule(const Program& program, const Model& model, const std::string& rule,
                  const std::string& target, const Names& lossy,
                  const std::map<std::string, int64_t>& dims, size_t causes,
                  const std::string& at) {
  const explain::Explanation found =
      jobs::run_job({rule, target, lossy, dims, causes, at}, program, model.clone());
  std::vector<std::tuple<int64_t, Names, std::string, std::string, std::string, std::string>>
      obstacles;
  for (const auto& [count, roots, rival, reason, place, missed] : found.obstacles)
    obstacles.emplace_back(count, roots, rival, reason, place, missed.empty() ? rule : missed);
  return std::tuple(found.hits, obstacles, found.text);
}

auto sites_of(const Program& program, const std::string& pattern, const Model& model) {
  std::vector<std::tuple<std::string, std::string, std::map<std::string, std::string>>> rows;
  for (const auto& [node, op, bindings] :
       explain::find_sites(pattern, program, model.clone(), reference_evaluator()).sites)
    rows.emplace_back(node, op, std::map(bindings.begin(), bindings.end()));
  return rows;
}

std::string skeleton_of(const Model& model, const std::string& at, int depth, const Names& below) {
  return explain::extract_rule(model.clone(), at, depth, below, reference_evaluator());
}

auto verdicts_on(const Program& program, const Names& only, uint64_t seed, int effort) {
  std::vector<std::tuple<std::string, int64_t, int64_t, std::string, std::string,
                         std::optional<Names>, std::string>>
      rows;
  for (const verify::RuleVerdict& verdict : verify::verify_program(program, {seed, effort, only})) {
    const verify::Counterexample found = verdict.counterexample.value_or(verify::Counterexample());
    std::optional<Names> assumptions;
    if (verdict.proof)
      assumptions.emplace(verdict.proof->assumptions.begin(), verdict.proof->assumptions.end());
    const verify::Counterexample weakness = verdict.weakness.value_or(verify::Counterexample());
    rows.emplace_back(verdict.rule->name, verdict.instances, verdict.fired, found.difference,
                      found.test + weakness.test, assumptions, weakness.difference);
  }
  return rows;
}

Names warnings_on(const Program& program) {
  Names texts;
  for (const lang::Diagnostic& warning : explain::find_warnings(program, reference_evaluator()))
    texts.push_back(lang::render(warning));
  return texts;
}

auto places_of(const TestList& list) {
  std::vector<std::tuple<std::string, std::string, int>> places;
  for (const verify::RuleTest& test : list.tests)
    places.emplace_back(test.name, test.test->name_span.source->name, test.test->name_span.line());
  return places;
}

}  // namespace

void bind_rules(nb::module_& module) {
  using jobs::ApplyJob;
  const nb::call_guard<LongJob> long_job;
  nb::class_<ApplyJob>(module, "ApplyJob")
      .def(nb::init<>())
      .def_rw("target", &ApplyJob::target)
      .def_rw("dims", &ApplyJob::dims)
      .def_rw("shuffle_seed", &ApplyJob::shuffle_seed)
      .def_rw("lossy", &ApplyJob::lossy)
      .def_rw("only", &ApplyJob::only)
      .def_rw("skip", &ApplyJob::skip)
      .def_rw("required", &ApplyJob::required)
      .def_rw("traces", &ApplyJob::traces)
      .def_rw("verifies", &ApplyJob::verifies)
      .def_rw("tolerance", &ApplyJob::tolerance)
      .def_rw("report", &ApplyJob::report);
  nb::class_<Program>(module, "Program")
      .def_static(
          "shipped", [] { return lang::load_shipped_program(); }, long_job)
      .def_static(
          "load", [](const Names& paths) { return lang::load_program(paths); }, long_job)
      .def_static(
          "parse",
          [](const std::string& text) {
            return lang::load_program_text({"<rules>", text});
          },
          long_job)
      .def_static("from_sources", lang::load_program_sources, long_job)
      .def("sources", sources_of)
      .def("combine", lang::combine, long_job)
      .def("apply", apply, nb::arg("model"), nb::arg("job"), nb::arg("inputs").none())
      .def("grad", differentiate, long_job)
      .def("explain", explain_rule, long_job)
      .def("find", sites_of, long_job)
      .def("verify", verdicts_on, long_job)
      .def("warnings", warnings_on, long_job)
      .def("catalogue", explain::catalogue_of, long_job);
  nb::class_<TestList>(module, "TestList")
      .def(nb::init<const Program&>())
      .def("places", places_of)
      .def(
          "run",
          [](const TestList& list, size_t index) {
            return verify::run_test(list.tests.at(index), list.program.ops);
          },
          long_job);
  module.def("extract", skeleton_of, long_job);
  module.def(
      "format_rules",
      [](const std::string& text) {
        return lang::format_source({"<rules>", text});
      },
      long_job);
}

}  // namespace rw::python
