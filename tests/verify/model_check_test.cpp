// What `apply --verify` catches, and what it lets pass.

#include <doctest/doctest.h>

#include "api/jobs/apply_job.h"
#include "engine/base/text.h"
#include "engine/rewrite/apply/test_case.h"
#include "runtime/backends/reference/evaluator.h"
#include "verify/rules/rule_test.h"

namespace rw {
namespace {

/// Applies one rule, which must fire, to a model given as the lines of a test block.
jobs::ApplyOutcome verified(const std::string& rule, const std::string& graph,
                            std::optional<double> tolerance = {}) {
  const lang::Program program = lang::load_program_text(
      {"r.rw", fmt::format("rule r {{ {} }}\ntest \"\" {{ {} }}", rule, graph)});
  Model model = rewrite::TestCase(*verify::find_tests(program).back().test, program.ops,
                                  reference_evaluator())
                    .model()
                    .clone();
  jobs::ApplyOutcome outcome =
      jobs::run_job({.verifies = true, .tolerance = tolerance}, program, model);
  REQUIRE(outcome.hits["r"] > 0);
  return outcome;
}

bool is_caught(const std::string& rule, const std::string& graph,
               std::optional<double> tolerance = {}) {
  return !verified(rule, graph, tolerance).failures.empty();
}

TEST_CASE("an input's name hides no wrong rule") {
  for (const char* input : {"mask: f32[n, 4]", "mask: i64[n, 4]", "mask: i8[4]"})
    CHECK(
        is_caught("match Abs(x) rewrite x", fmt::format("input {} output Neg(Abs(mask))", input)));
}

TEST_CASE("values reach the constants that they are compared with") {
  CHECK(is_caught("match Min(x, 1000) rewrite x", "input a: f32[n] output Neg(Min(a, 1000))"));
}

TEST_CASE("lengths pass the bounds in the original, and those that a rule brings") {
  for (const int axis : {0, 1}) {
    const std::string whole = fmt::format("ReduceMax(x, [{}])", axis),
                      cut = fmt::format("ReduceMax(Slice(x, [0], [700], [{0}]), [{0}])", axis);
    CHECK(is_caught(fmt::format("match {} rewrite {}", cut, whole),
                    "input x: f32[m, n] output " + cut));
    CHECK(is_caught(fmt::format("match {} where x.op == none rewrite {}", whole, cut),
                    "input x: f32[m, n] output " + whole));
  }
  CHECK(is_caught("match Min(n, [300]) rewrite n",
                  "input x: f32[n] output Mul(x, Cast(Min(Shape(x), [300]), to = f32))"));
}

TEST_CASE("a bound is passed whatever stands around it") {
  const std::string rule = "match ReduceMax(Slice(x, [0], _, [1]), [1]) rewrite ReduceMax(x, [1])";
  for (const char* lines :
       {"const t: f32[512] output ReduceMax(Slice(Add(a, Slice(t, [0], [n])), [0], [128], [1]), "
        "[1])",
        "output ReduceMax(Slice(Slice(a, [0], [n], [1], [8]), [0], [20], [1]), [1])",
        "output ReduceMax(Slice(a, [0], Unsqueeze(200, [0]), [1]), [1]), Reshape(a, [0, -1, 2])"}) {
    CAPTURE(lines);
    CHECK(is_caught(rule, std::string("input a: f32[b, n] ") + lines));
  }
}

TEST_CASE(
    "flags take all their combinations, and indices the numbers that they are compared with") {
  CHECK(is_caught("match And(a, _) rewrite a",
                  "input p: bool[] input q: bool[] output Not(And(p, q))"));
  CHECK(is_caught("match Where(Equal(x, 777), 0, x) rewrite x",
                  "input ids: i64[b, n] const t: f32[1000] output Gather(t, ids), "
                  "Neg(Where(Equal(ids, 777), 0, ids))"));
  CHECK(is_caught("match Mod(x, 100) rewrite x",
                  "input a: u32[n] output Cast(Mod(a, 100), to = f32)"));
}

TEST_CASE("a bound too far to try is named") {
  const jobs::ApplyOutcome outcome =
      verified("match Neg(Neg(x)) rewrite x",
               "input a: f32[b, n, 4096] output Neg(Neg(Slice(a, [0], [1000000], [1])))");
  CHECK(join(outcome.warnings, "").find("no length past 1000000") != std::string::npos);
}

TEST_CASE("both sides draw the same random numbers, and two draws stay two") {
  const std::string noisy = "input a: f32[n, 4] output Neg(Neg(Add(a, RandomNormalLike(a))))";
  CHECK_FALSE(is_caught("match Neg(Neg(x)) rewrite x", noisy));
  CHECK(is_caught("match Neg(Neg(x)) rewrite Mul(x, 1.01)", noisy));
  CHECK(is_caught("match RandomNormalLike(x) rewrite RandomUniformLike(x)", noisy));
  CHECK_FALSE(is_caught(
      "match Neg(Neg(x)) rewrite x",
      "input a: f32[n, 4] input training: bool[] output Neg(Neg(Dropout(a, 0.5, training)))"));
  CHECK(is_caught("match Sub(x @ RandomNormalLike(a), RandomNormalLike(a)) rewrite Sub(x, x)",
                  "input a: f32[4] output Sub(RandomNormalLike(a), RandomNormalLike(a))"));
}

TEST_CASE("a few flipped quantization steps are rounding, and many are not") {
  const std::string graph = "input a: f32[n, 8192] output Round(Mul(Div(a, 0.3), 700))";
  CHECK_FALSE(is_caught("match Mul(Div(x, const b), const c) rewrite Mul(x, Div(c, b))", graph, 0));
  CHECK(is_caught("match Round(x) rewrite Floor(x)", graph, 0));
}

TEST_CASE("an overflow that only the original has in f16 is no fault, and is told") {
  const jobs::ApplyOutcome outcome =
      verified("match Div(Mul(x, const big), big) rewrite x",
               "input a: f16[n, 64] output Neg(Div(Mul(a, 30000), 30000))");
  CHECK(outcome.failures.empty());
  CHECK(join(outcome.warnings, "").find("says little of output") != std::string::npos);
  CHECK(is_caught("match Neg(x) where x.op == none rewrite Div(Mul(x, -30000), 30000)",
                  "input a: f16[n, 64] output Neg(a)"));
}

TEST_CASE("the tolerance is relative to the output, however small, and can be set") {
  const std::string graph = "input a: f32[n, 4] output Mul(Neg(Neg(a)), 0.000001)";
  CHECK(is_caught("match Neg(Neg(x)) rewrite Mul(x, 1.002)", graph));
  CHECK_FALSE(is_caught("match Neg(Neg(x)) rewrite Mul(x, 1.002)", graph, 0.01));
  CHECK_FALSE(is_caught("match Neg(Neg(x)) rewrite Mul(x, 1.00005)", graph));
  CHECK(is_caught("match Neg(Neg(x)) rewrite Mul(x, 1.00005)", graph, 1e-6));
}

}  // namespace
}  // namespace rw
