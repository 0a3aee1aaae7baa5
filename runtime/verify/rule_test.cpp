#include "runtime/verify/rule_test.h"

#include <algorithm>

#include "engine/base/text.h"
#include "engine/io/listing.h"
#include "engine/ops/infer.h"
#include "engine/rewrite/test_case.h"
#include "runtime/reference/evaluator.h"
#include "runtime/sample_inputs.h"
#include "runtime/session.h"
#include "runtime/verify/compare.h"

namespace rw {
namespace {

constexpr int kTestRounds = 4;

/// First distinct sizes, which show up mixed axes; then others, in case the graph needs its dims to
/// be equal or even.
SampleOptions sizes_for_round(const std::map<std::string, Bounds>& dims, int round) {
  SampleOptions options{.seed = static_cast<uint64_t>(round), .padded = true};
  int64_t next = 2;
  for (const auto& [name, bounds] : dims) {
    const int64_t size = std::array<int64_t, kTestRounds>{next++, 1, 4, 24}[round];
    options.dims[name] = std::clamp(size, bounds.low, bounds.high);
  }
  return options;
}

std::optional<std::string> compare_runs(Model before, Model after) {
  const CompileOptions reference{.device = Device::Reference, .threads = 1};
  const std::map<std::string, Bounds> dims = infer_model(before);
  Session original(CompiledModel(before.clone(), reference)),
      rewritten(CompiledModel(std::move(after), reference));
  std::optional<std::string> refusal;
  int compared = 0;
  for (int round = 0; round < kTestRounds && compared < 2; ++round) {
    const NamedTensors inputs = sample_inputs(before, sizes_for_round(dims, round));
    NamedTensors expected;
    try {
      expected = original.run(inputs);
    } catch (const Error& error) {
      if (!refusal) refusal = fmt::format("the test's graph does not run: {}", error.what());
      continue;
    }
    if (const auto difference = find_difference(expected, rewritten.run(inputs))) {
      return "the rewrite changes the result: " + *difference;
    }
    ++compared;
  }
  return compared > 0 ? std::nullopt : refusal;
}

}  // namespace

std::vector<RuleTest> find_tests(const lang::Program& program) {
  std::vector<RuleTest> tests;
  for (const auto& module : program.modules) {
    for (const lang::Definition& definition : module->definitions) {
      if (definition.kind == lang::Definition::Kind::Test) {
        tests.push_back({definition.name, &definition, lang::rules_with_imports(*module)});
      }
      for (const lang::Definition& test : definition.tests) {
        tests.push_back({definition.name + ": " + test.name, &test, {&definition}});
      }
    }
  }
  return tests;
}

std::vector<std::string> run_test(const RuleTest& test, const OpSet& ops) {
  std::vector<std::string> reports;
  try {
    TestCase test_case(*test.test, ops, reference_evaluator());
    Model before = test_case.model().clone();
    const RewriteStats stats = test_case.rewrite(test.rules);
    Model after = test_case.model().clone();
    reports = test_case.unmet_expectations(stats);
    const std::string listing = list_nodes(after);
    if (const auto difference = compare_runs(std::move(before), std::move(after))) {
      reports.push_back(test.test->name_span.report("failed", *difference));
    }
    if (!reports.empty()) reports.back() += "\nthe graph after rewriting:\n" + listing;
  } catch (const Error& error) {
    reports.push_back(test.test->name_span.report("failed", "the test cannot run") + "\n" +
                      error.what());
  }
  return reports;
}

}  // namespace rw
