#include "verify/rules/rule_test.h"

#include <algorithm>
#include <cmath>

#include "engine/base/text.h"
#include "engine/io/listing.h"
#include "engine/ops/infer.h"
#include "engine/rewrite/apply/test_case.h"

#include "engine/base/refusable.h"
#include "engine/explain/sites/nearest.h"
#include "runtime/session.h"
#include "verify/compare.h"
#include "verify/model/sample_inputs.h"
#include "verify/rules/judge/bound_check.h"
#include "verify/rules/judge/judge.h"

namespace rw::verify {
namespace {

constexpr int kTestRounds = 4;

/// First distinct sizes, which show up mixed axes; then others, in case the graph needs its dims to
/// be equal or even.
SampleOptions sizes_for_round(const std::map<std::string, Bounds>& dims, int round) {
  SampleOptions options{.seed = static_cast<uint64_t>(round), .padding = Padding::Right};
  int64_t next = 2;
  for (const auto& [name, bounds] : dims) {
    const int64_t size = std::array<int64_t, kTestRounds>{next++, 1, 4, 24}[round];
    options.dims[name] = std::clamp(size, bounds.low, bounds.high);
  }
  return options;
}

/// One run of a test, on one kind of random values.
struct TestOutcome {
  std::vector<std::string> reports;
  /// Before rewriting, the graph ran on those values and gave no NaN.
  bool values_suit = false;
};

bool has_nan(const NamedTensor& named) {
  return is_float(named.tensor.dtype()) &&
         std::ranges::any_of(named.tensor.numbers(),
                             [](double number) { return std::isnan(number); });
}

void make_positive(NamedTensors& inputs) {
  for (auto& [name, tensor] : inputs) {
    if (!is_float(tensor.dtype())) continue;
    std::vector<double> numbers = tensor.numbers();
    for (double& number : numbers) number = std::abs(number);
    tensor = Tensor::from_numbers(tensor.dtype(), tensor.sizes(), numbers);
  }
}

/// It sees finer differences than a fixed tolerance can, but takes only small plain graphs.
Refusable<Judge> make_judge(const Model& before, const Model& after, const FoldLog& log) {
  return refusing_bad_input([&] {
    return Judge({before.graph, before.ops, log}, {after.graph, after.ops, log});
  });
}

std::optional<std::string> compare_runs(Model before, Model after, const FoldLog& log,
                                        const BoundCheck& bounds, rewrite::TestCase::Values values,
                                        bool& values_suit) {
  const CompileOptions reference{.device = Device::Reference, .threads = 1};
  const std::map<std::string, Bounds> dims = infer_model(before);
  const Refusable<Judge> judge = make_judge(before, after, log);
  Session original(CompiledModel(before.clone(), reference)),
      rewritten(CompiledModel(std::move(after), reference));
  std::optional<std::string> refusal;
  int compared = 0;
  for (int round = 0; round < kTestRounds && compared < (dims.empty() ? 2 : 3); ++round) {
    NamedTensors inputs = sample_inputs(before, sizes_for_round(dims, round));
    if (values == rewrite::TestCase::Values::Tame) make_positive(inputs);
    NamedTensors expected;
    try {
      expected = original.run(inputs);
    } catch (const Error& error) {
      if (!refusal) refusal = fmt::format("the test's graph does not run: {}", error.what());
      continue;
    }
    values_suit = (compared == 0 || values_suit) && std::ranges::none_of(expected, has_nan);
    const bool is_exact = !bounds.has_lossy_rewrites();
    std::optional<std::string> difference =
        (judge && is_exact ? judge->compare(inputs) : bounds.compare(inputs)).difference;
    if (!difference && is_exact) difference = find_difference(expected, rewritten.run(inputs));
    if (difference) return "the rewrite changes the result: " + *difference;
    ++compared;
  }
  return compared > 0 ? std::nullopt : refusal;
}

TestOutcome run_on_values(const RuleTest& test, const OpSet& ops,
                          rewrite::TestCase::Values values) {
  TestOutcome outcome;
  std::vector<std::string>& reports = outcome.reports;
  try {
    const FoldLog log;
    rewrite::TestCase test_case(*test.test, ops, log, 0, values);
    Model before = test_case.model().clone();
    BoundCheck bounds(ops, log);
    const rewrite::RewriteStats stats = test_case.rewrite(test.rules, {.observer = &bounds});
    Model after = test_case.model().clone();
    std::ranges::transform(test_case.unmet_expectations(stats), std::back_inserter(reports),
                           lang::render);
    if (!reports.empty()) {
      explain::Rules idle;
      for (const rewrite::RuleStats& rule : stats.rules) {
        if (rule.hits == 0) idle.push_back(rule.rule);
      }
      for (const std::string& miss : explain::describe_nearest_misses(idle, after.clone(), log))
        reports.back() += "\n" + miss;
    }
    const std::string listing = list_nodes(after);
    if (const auto difference = compare_runs(std::move(before), std::move(after), log, bounds,
                                             values, outcome.values_suit)) {
      reports.push_back(lang::render({lang::Severity::Failure, test.test->name_span, *difference}));
    }
    if (!reports.empty()) reports.back() += "\nthe graph after rewriting:\n" + listing;
  } catch (const Error& error) {
    reports.push_back(
        lang::render({lang::Severity::Failure, test.test->name_span, "the test cannot run"}) +
        "\n" + error.what());
  }
  return outcome;
}

}  // namespace

std::vector<RuleTest> find_tests(const lang::Program& program) {
  std::vector<RuleTest> tests;
  for (const auto& module : program.modules) {
    for (const lang::Definition& definition : module->definitions) {
      if (definition.kind == lang::Definition::Kind::Test) {
        tests.push_back({definition.name, &definition, lang::rules_with_imports(*module)});
      }
      if (definition.kind == lang::Definition::Kind::Grad) continue;  // `verify` starts from those
      for (const lang::Definition& test : definition.tests) {
        tests.push_back({definition.name + ": " + test.name, &test, {&definition}});
      }
    }
  }
  return tests;
}

std::vector<std::string> run_test(const RuleTest& test, const OpSet& ops) {
  TestOutcome outcome = run_on_values(test, ops, rewrite::TestCase::Values::Any);
  // A test cannot say that a variance is positive, or that an index is in range.
  if (!outcome.reports.empty() && !outcome.values_suit) {
    TestOutcome tame = run_on_values(test, ops, rewrite::TestCase::Values::Tame);
    if (tame.values_suit) return std::move(tame.reports);
  }
  return std::move(outcome.reports);
}

}  // namespace rw::verify
