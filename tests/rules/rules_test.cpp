#include <rwengine/doctest.h>

RWENGINE_RULE_TESTS("rules");
RWENGINE_RULE_TESTS("examples");
RWENGINE_RULE_TESTS("tests/rules/order.rw");

namespace {

const char* const kNegationRules = R"(
  op my.Twice(x) = Add(x, x)
  rule double_negation { match Neg(Neg(x)) rewrite x }
  rule twice { match Mul(x, 2) rewrite my.Twice(x) }
  rule drop_abs { match Abs(x) rewrite x
    test "wrong" { input x: f32[4] = [1, -1, 2, -2] output Relu(Abs(x)) expect Relu(x) } }
)";

}  // namespace

TEST_CASE("a C++ test builds a graph, applies a rule and looks at the result") {
  const auto suite = rwengine::RuleSuite::parse(kNegationRules);
  rwengine::TestGraph graph;
  graph.input("x", "f32[n, 2]")
      .constant("two", "f32[]", "2")
      .let("y", "Neg(Neg(x))")
      .output("Mul(y, two)");

  const rwengine::Rewritten one = suite.apply(graph, "twice");
  CHECK(one.hits() == 1);
  CHECK(one.count("Neg") == 2);
  CHECK(one.matches("my.Twice(y)"));
  CHECK_FALSE(one.matches("my.Twice(x)"));
  CHECK(one.keeps_results());

  const rwengine::Rewritten all = suite.apply(graph);
  CHECK(all.count("Neg") == 0);
  CHECK(all.listing().find("my.Twice(x)") != std::string::npos);
  CHECK_THROWS_WITH(suite.apply(graph, "twise"),
                    "no rule in use is called 'twise'; did you mean 'twice'?");
}

TEST_CASE("a suite may join rules, and apply those of a target") {
  const rwengine::RuleSuite suite(
      rwengine::Rules::parse(kNegationRules) +
      rwengine::Rules::parse(
          "phase lower target mine rule no_neg { match Neg(x) rewrite Mul(x, -1) }"));
  const auto graph = rwengine::TestGraph().input("x", "f32[n]").output("Neg(Neg(Neg(x)))");
  CHECK(suite.apply(graph).matches("Neg(x)"));
  CHECK(suite.apply(graph, "", "mine").count("Neg") == 0);
}

TEST_CASE("a wrong rule fails its test, changes results, and does not verify") {
  const auto suite = rwengine::RuleSuite::parse(kNegationRules);
  REQUIRE(suite.tests().size() == 1);
  CHECK(suite.tests()[0].name == "drop_abs: wrong");
  CHECK(suite.run_test(0).find("changes the result") != std::string::npos);
  CHECK_FALSE(
      suite.apply(rwengine::TestGraph().input("x", "f32[16]").output("Abs(x)")).keeps_results());
  CHECK(suite.verify("drop_abs").find("UNSOUND") != std::string::npos);
}
