#include <doctest/doctest.h>

#include "verify/rules/verify_rules.h"

// A rule dropped into one of the folders beside this file becomes a case.
namespace rw {
namespace {

constexpr int64_t kTestWork = 100'000;

verify::RuleVerdict verify_text(const lang::Program& program, uint64_t seed = 0) {
  return verify::verify_rule(*program.rules.back(), program.ops, verify::find_tests(program), seed,
                             kTestWork);
}

/// What `rwengine test` says of the counterexample, once it stands in its rule.
std::vector<std::string> run_pasted(const lang::Definition& rule,
                                    const verify::Counterexample& found) {
  std::string text(rule.span.text());
  text.insert(text.size() - 1, found.test);
  const lang::Program program = lang::load_program_text({"pasted.rw", text});
  return verify::run_test(verify::find_tests(program).back(), program.ops);
}

}  // namespace

TEST_CASE("each unsound rule gets a counterexample that fails as a test") {
  const lang::Program program = lang::load_program({"tests/verify/unsound"});
  for (const lang::Definition* rule : program.rules) {
    for (const uint64_t seed : {1, 2}) {
      const verify::RuleVerdict verdict =
          verify::verify_rule(*rule, program.ops, {}, seed, verify::work_per_rule(1));
      INFO(rule->name, ", seed ", seed);
      CHECK(verdict.counterexample.has_value());
      if (!verdict.counterexample) continue;
      const std::vector<std::string> reports = run_pasted(*rule, *verdict.counterexample);
      INFO(verdict.counterexample->test);
      REQUIRE(!reports.empty());
      // A test picks its own sizes for symbolic dims, and its own inputs.
      const bool may_differ_elsewhere = rule->span.source->name.ends_with("reach.rw");
      CHECK((may_differ_elsewhere ||
             reports.back().find("the rewrite changes the result") != std::string::npos));
    }
  }
}

TEST_CASE("no sound rule is flagged") {
  const lang::Program program = lang::load_program({"tests/verify/sound"});
  for (const lang::Definition* rule : program.rules) {
    const verify::RuleVerdict verdict = verify::verify_rule(*rule, program.ops, {}, 1, kTestWork);
    CHECK_MESSAGE(verdict.passed(), verify::summarize({&verdict, 1}));
  }
}

TEST_CASE("exact rules are proved, and inexact ones pass but never are") {
  for (const bool is_exact : {true, false}) {
    const lang::Program program =
        lang::load_program({is_exact ? "tests/verify/proved" : "tests/verify/inexact"});
    for (const lang::Definition* rule : program.rules) {
      const verify::RuleVerdict verdict = verify::verify_rule(*rule, program.ops, {}, 1, kTestWork);
      INFO(verify::summarize({&verdict, 1}));
      CHECK(verdict.passed(is_exact));
      CHECK(verdict.proof.has_value() == is_exact);
    }
  }
}

TEST_CASE("a proof prints what it assumed") {
  const lang::Program program = lang::load_program_text(
      {"r.rw", "rule r { match Div(x: f32, 3) rewrite Mul(x, 0.33333334) }"});
  const verify::RuleVerdict verdict = verify_text(program);
  const std::string summary = verify::summarize({&verdict, 1});
  CHECK(summary.starts_with("proved     r:"));
  CHECK(summary.find("0.33333334 is 1/3") != std::string::npos);
}

TEST_CASE("a fragile rule fails only strictly, and not once it gives its reason") {
  const lang::Program program = lang::load_program({"tests/verify/fragile"});
  for (const lang::Definition* rule : program.rules) {
    const verify::RuleVerdict verdict = verify::verify_rule(*rule, program.ops, {}, 1, kTestWork);
    INFO(rule->name);
    CHECK(verdict.passed());
    CHECK(verify::summarize({&verdict, 1}, true).starts_with("FRAGILE"));
  }
  const lang::Program excused = lang::load_program_text(
      {"r.rw", R"(rule r { match Where(IsNaN(x), 0, x) rewrite x fragile "none comes here" })"});
  const verify::RuleVerdict verdict = verify_text(excused);
  CHECK(verdict.passed(true));
  CHECK(verify::summarize({&verdict, 1}, true).find("none comes here") != std::string::npos);
}

TEST_CASE("a failing test says why its rule did not fire") {
  const lang::Program program = lang::load_program_text({"r.rw", R"(rule r {
    match Neg(Neg(x)) where x.rank == 7 rewrite x
    test "fires" { input x: f32[2] output Relu(Neg(Neg(x))) expect Relu(x) } })"});
  const std::vector<std::string> reports =
      verify::run_test(verify::find_tests(program)[0], program.ops);
  REQUIRE(reports.size() == 1);
  CHECK(reports[0].find("'r' missed on a guard") != std::string::npos);
  CHECK(reports[0].find("r.rw:2:29: note: this is false") != std::string::npos);
}

TEST_CASE("a counterexample is shrunk, and one seed gives one result") {
  const lang::Program program =
      lang::load_program_text({"r.rw", "rule r { match Abs(x) rewrite x }"});
  const verify::RuleVerdict verdict = verify_text(program);
  REQUIRE(verdict.counterexample.has_value());
  CHECK(verdict.counterexample->test.find("x: f32[] = -") != std::string::npos);
  CHECK(verify_text(program).counterexample->test == verdict.counterexample->test);
}

TEST_CASE("a rule that never fires is unverified") {
  const lang::Program program =
      lang::load_program_text({"r.rw", "rule r { match Neg(Neg(x)) where x.rank > 40 rewrite x }"});
  const verify::RuleVerdict verdict = verify_text(program);
  CHECK_FALSE(verdict.passed());
  CHECK(verify::summarize({&verdict, 1}).starts_with("UNVERIFIED"));
}

TEST_CASE("an alternative that never fires is named") {
  const lang::Program program =
      lang::load_program_text({"r.rw", "rule r { match Neg(Neg(x)) | Not(x: f32) rewrite x }"});
  const verify::RuleVerdict verdict = verify_text(program);
  CHECK(verdict.passed());
  const std::string summary = verify::summarize({&verdict, 1});
  CHECK(summary.find("r.rw:1:30: note: 'r' never fired with this alternative") !=
        std::string::npos);
  CHECK(summary.find("r.rw:1:16") == std::string::npos);
}

}  // namespace rw
