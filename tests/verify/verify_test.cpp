#include <doctest/doctest.h>

#include "verify/rules/verify_rules.h"

// A rule dropped into sound/ or unsound/ becomes a case.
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
      CHECK(reports.back().find("the rewrite changes the result") != std::string::npos);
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
