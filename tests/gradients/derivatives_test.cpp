// `verify` on `grad` blocks.

#include <doctest/doctest.h>

#include "verify/gradients/derivative_verifier.h"

namespace rw {

TEST_CASE("each shipped derivative agrees with finite differences") {
  const auto verdicts = verify::verify_derivatives(lang::load_program({"rules/grad"}), {});
  REQUIRE(!verdicts.empty());
  for (const verify::RuleVerdict& verdict : verdicts)
    CHECK_MESSAGE(verdict.passed(), verify::summarize({&verdict, 1}));
}

TEST_CASE("a wrong derivative gets a counterexample, which can be pasted into it") {
  for (const std::string lines : {
           "match y = Tanh(x) grad x = Mul(y.grad, Sub(1, y))",
           "match y = Exp(x: f32) grad x = Mul(Mul(y.grad, y), 1.001)",
           "match y = Add(a, b) grad a = y.grad grad b = y.grad",
           "match y = Transpose(x, perm = p) grad x = Transpose(y.grad, perm = p)",
           ("match y = Softmax(x, ...) "
            "grad x = Mul(y, Sub(y.grad, ReduceSum(Mul(y.grad, y), [-1])))"),
           "match Relu(x) grad x = none",
       }) {
    INFO(lines);
    const auto program = lang::load_program_text({"own.rw", "grad wrong {" + lines + "}"});
    const auto found = verify::verify_program(program, {}).at(0).counterexample;
    REQUIRE(found.has_value());
    const auto pasted =
        lang::load_program_text({"own.rw", "grad wrong {" + lines + found->test + "}"});
    CHECK(verify::verify_program(pasted, {.seed = 1}).at(0).counterexample.has_value());
  }
}

}  // namespace rw
