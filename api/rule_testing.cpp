// The public rule suites and test graphs, over the rule tester and verifier.

#include "rwengine/rule_testing.h"

#include "api/access.h"
#include "engine/base/text.h"
#include "engine/explain/report.h"
#include "engine/explain/selection.h"
#include "engine/io/listing.h"
#include "engine/lang/load/loader.h"
#include "engine/rewrite/apply/target.h"
#include "engine/rewrite/apply/test_case.h"
#include "runtime/backends/reference/evaluator.h"
#include "verify/rules/verify_rules.h"

namespace rwengine {

struct RuleSuite::State {
  explicit State(rw::lang::Program loaded)
      : program(std::move(loaded)), tests(rw::verify::find_tests(program)) {}

  /// A file whose one item is a test with these lines.
  std::shared_ptr<const rw::lang::Module> compile(const std::string& lines) const {
    rw::lang::Loader loader(
        program.ops, rw::lang::Authority::User, [&](const std::filesystem::path& path) {
          return rw::lang::Source{path.string(), "test \"from C++\" {\n" + lines + "}\n"};
        });
    std::shared_ptr<const rw::lang::Module> module = loader.load("<graph>").module;
    loader.diagnostics.raise();
    return module;
  }

  rw::lang::Program program;
  std::vector<rw::verify::RuleTest> tests;
};

struct Rewritten::State {
  RuleSuite suite;
  std::string lines;
  rw::explain::Rules rules;
  rw::Model model;
  int64_t hits;
};

TestGraph& TestGraph::input(const std::string& name, const std::string& type) {
  lines_ += "input " + name + ": " + type + "\n";
  return *this;
}

TestGraph& TestGraph::constant(const std::string& name, const std::string& type,
                               const std::string& values) {
  lines_ += "const " + name + ": " + type + (values.empty() ? "" : " = " + values) + "\n";
  return *this;
}

TestGraph& TestGraph::let(const std::string& names, const std::string& expression) {
  lines_ += "let " + names + " = " + expression + "\n";
  return *this;
}

TestGraph& TestGraph::output(const std::string& expression) {
  outputs_ += "output " + expression + "\n";
  return *this;
}

int64_t Rewritten::hits() const { return state_->hits; }

int64_t Rewritten::count(const std::string& op) const {
  return rw::explain::count_ops(state_->model.graph)[op];
}

bool Rewritten::matches(const std::string& expectation) const {
  const auto module = state_->suite.state_->compile(state_->lines + "expect " + expectation + "\n");
  rw::rewrite::TestCase test(module->definitions[0], state_->model.ops, rw::reference_evaluator());
  return test.unmet_expectations(test.rewrite(state_->rules)).empty();
}

bool Rewritten::keeps_results() const {
  const auto module = state_->suite.state_->compile(state_->lines);
  return rw::verify::run_test({"", &module->definitions[0], state_->rules}, state_->model.ops)
      .empty();
}

std::string Rewritten::listing() const { return rw::list_nodes(state_->model); }

RuleSuite::RuleSuite(const Rules& rules)
    : state_(std::make_shared<const State>(detail::Access::inside(rules))) {}

std::vector<RuleSuite::Test> RuleSuite::tests() const {
  std::vector<Test> tests;
  for (const rw::verify::RuleTest& test : state_->tests) {
    const rw::lang::Span& span = test.test->name_span;
    tests.push_back({test.name, span.source->name, span.line()});
  }
  return tests;
}

std::string RuleSuite::run_test(size_t index) const {
  return rw::join(rw::verify::run_test(state_->tests.at(index), state_->program.ops), "\n");
}

Rewritten RuleSuite::apply(const TestGraph& graph, const std::string& rule,
                           const std::string& target) const {
  const rw::lang::Program& program = state_->program;
  const rw::explain::Rules rules =
      rule.empty() ? rw::rewrite::rules_for_target(program, target)
                   : rw::explain::Rules{&rw::explain::find_rule(program.rules, rule)};
  const std::string lines = graph.lines_ + graph.outputs_;
  const auto module = state_->compile(lines);
  rw::rewrite::TestCase test(module->definitions[0], program.ops, rw::reference_evaluator());
  const int64_t hits = test.rewrite(rules).hits();
  Rewritten result;
  result.state_ = std::make_shared<const Rewritten::State>(
      Rewritten::State{*this, lines, rules, test.model().clone(), hits});
  return result;
}

std::string RuleSuite::verify(const std::string& rule, uint64_t seed) const {
  const rw::lang::Program& program = state_->program;
  const rw::verify::RuleVerdict verdict =
      rw::verify::verify_rule(rw::explain::find_rule(program.rules, rule), program.ops,
                              state_->tests, seed, rw::verify::work_per_rule(1));
  return verdict.passed() ? "" : rw::verify::summarize({&verdict, 1});
}

}  // namespace rwengine
