#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <rwengine/doctest.h>

RWENGINE_RULE_TESTS("rules");

TEST_CASE("a Relu that something else reads stays") {
  const auto suite = rwengine::RuleSuite::load("rules");
  rwengine::TestGraph graph;
  graph.input("x", "f32[n, 4]").let("y", "Relu(x)").output("Mul(y, y)");

  const rwengine::Rewritten alone = suite.apply(graph);
  CHECK(alone.matches("my.SquaredRelu(x)"));
  CHECK(alone.keeps_results());
  CHECK(suite.apply(graph.output("y")).hits() == 0);
}
