#include "tests/engine/rewrite/rewritten.h"

namespace rw::testing {
namespace {

using doctest::Contains;

constexpr const char* kCancelling = R"(
  rule cancel { match Neg(Neg(x)) rewrite x }
  rule absorb { match Abs(Neg(x)) rewrite Abs(x) }
  rule once { match Abs(Abs(x)) rewrite Abs(x) })";

Model chain_of(const std::vector<OpName>& ops, int repeats) {
  Model model = graph_of("input x: f32[n] output x");
  Value* last = model.graph.outputs()[0].value;
  for (int i = 0; i < repeats; ++i) {
    for (const OpName op : ops) last = model.graph.add_node(op, std::vector{last})->output();
  }
  last->name = "y";
  model.graph.set_output(0, last);
  return model;
}

Text budget_error(const std::string& rules) {
  Model model = graph_of("input x: f32[n] output Relu(x)");
  return {error_of([&] { rewrite_with(model, rules); })};
}

TEST_CASE("a budget that runs out names the rules") {
  const Text ring = budget_error(R"(
    rule flip { match Relu(x) rewrite Abs(x) }
    rule idle { match Exp(x) rewrite x }
    rule flop { match Abs(x) rewrite Relu(x) })");
  CHECK(ring == Contains("have not settled"));
  CHECK(ring == Contains("rules.rw:2:10: note: 'flip' is still firing"));
  CHECK(ring == Contains("'flop' is still firing"));
  CHECK(ring.text.find("idle") == std::string::npos);
  CHECK(budget_error("rule swell { match Relu(x) rewrite Relu(Neg(x)) }") ==
        Contains("keep growing the graph"));

  const auto guarded = [](const std::string& helpers, const std::string& guard) {
    return budget_error(helpers + " rule slow { match Relu(x) where " + guard + " rewrite x }");
  };
  CHECK(guarded("fn f(n) = f(n + 1)", "f(0)") == Contains("nests more than 1000 deep in 'f'"));
  CHECK(guarded("fn f(n) = f(n + 1)", "known(f(0))") == Contains("while applying 'slow'"));
  CHECK(guarded("fn f(n) = n == 0 or (f(n - 1) and f(n - 1))", "f(60)") ==
        Contains("takes more than"));
  CHECK(guarded("fn f(s) = f(s + s)", "f(\"a\")") == Contains("takes more than"));
  CHECK(budget_error("pattern p(x) = p(x) | Relu(x) rule r { match p(x) rewrite x }") ==
        Contains("'p' calls itself without matching a node"));
}

TEST_CASE("backtracking has a budget") {
  Model model = chain_of({"Neg"}, 40);
  const std::string rules = "pattern p() = Neg(p()) | Neg(p()) rule r { match y = p() rewrite y }";
  CHECK(Text{error_of([&] { rewrite_with(model, rules); })} ==
        Contains("matching takes more than"));
}

TEST_CASE("work follows the change, and nothing recurses along the graph") {
  constexpr int kRepeats = 30'000;
  Model model = chain_of({"Neg", "Neg", "Neg", "Abs"}, kRepeats);
  const rewrite::RewriteStats stats = rewrite_with(model, kCancelling);
  CHECK(ops_of(model.graph) == "Identity Abs");
  for (const rewrite::RuleStats& rule : stats.rules) CHECK(rule.attempts <= 4 * kRepeats);
}

TEST_CASE("a recursive pattern takes a very long chain in pieces") {
  Model model = chain_of({"Neg", "Abs"}, 3000);
  model.graph.outputs()[0].value->producer()->op = "Cos";
  rewrite_with(model,
               "pattern p(x) = (Neg | Abs)(p(x)) | x rule r { match Cos(p(x)) rewrite Cos(x) }");
  CHECK(ops_of(model.graph) == "Identity Cos");
}

TEST_CASE("the same input gives the same bytes, in any order, and a second run changes nothing") {
  const Scratch scratch;
  const auto result = [&](std::optional<uint64_t> seed) {
    Model model = chain_of({"Neg", "Neg", "Abs", "Neg", "Abs", "Exp"}, 9);
    rewrite_with(model, kCancelling, {.shuffle_seed = seed});
    return model;
  };
  const std::string first = scratch.saved(result({}));
  CHECK(scratch.saved(result({})) == first);
  for (const uint64_t seed : {1, 2, 3})
    CHECK(ops_of(result(seed).graph) == ops_of(result({}).graph));
  Model again = scratch.load(first);
  CHECK(rewrite_with(again, kCancelling).hits() == 0);
  CHECK(scratch.saved(again) == first);
}

TEST_CASE("a match is tried again when its outside reader goes, before any lower priority") {
  Model model = graph_of("input x: f32[n] let t = Neg(x) output Abs(t), Cos(t), Exp(Abs(t))");
  rewrite_with(model, R"(
    rule high priority 2 { match Abs(Neg(x)) rewrite Abs(x) }
    rule free priority 1 { match Cos(shared Neg(x)) rewrite Cos(x) }
    rule low { match Neg(x) rewrite Mul(x, -1) })");
  CHECK(ops_of(model.graph) == "Abs Cos Exp");
}

TEST_CASE("a group is gathered again when a member appears") {
  Model model = graph_of("input x: f32[n] output Mul(x, 2), Div(x, 4)");
  const rewrite::RewriteStats stats = rewrite_with(model, R"(
    rule group priority 1 {
      match ys = each Mul(x, const cs) sharing x
      where len(ys) > 1
      rewrite ys => [Div(x, Reciprocal(c)) for c in cs][..1] + [Sub(Mul(Neg(x), -1.25), x)]
    }
    rule late { match Div(x, 4) rewrite Mul(x, 0.25) })");
  CHECK(stats.rules[0].hits == 1);
}

TEST_CASE("outputs keep their names and their order") {
  Model model = graph_of(R"(input x: f32[n]
    let a = Neg(Neg(x)) let b = Abs(Abs(Exp(x))) let c = Abs(Neg(Sin(x))) let d = Abs(Sin(x))
    output d, c, b, a)");
  rewrite_with(model, kCancelling);
  std::string names;
  for (const GraphOutput& output : model.graph.outputs()) names += output.value->name;
  CHECK(names == "dcba");
  CHECK(model.graph.inputs()[0]->name == "x");
  CHECK(model.graph.node_count() == 6);
}

TEST_CASE("an observer can refuse a rewrite") {
  struct Refuser : rewrite::RewriteObserver {
    bool approve(const rewrite::Rewrite& rewrite) override { return rewrite.rule.name != "cancel"; }
  } refuser;
  Model model = graph_of("input x: f32[n] output Neg(Neg(Abs(Abs(x))))");
  rewrite_with(model, kCancelling, {.observer = &refuser});
  CHECK(ops_of(model.graph) == "Abs Neg Neg");
}

TEST_CASE("only the target that is asked for takes part") {
  const lang::Program program =
      lang::load_program_text({"a.rw", std::string("target npu") + kCancelling});
  CHECK(rewrite::rules_for_target(program, "").empty());
  CHECK(rewrite::rules_for_target(program, "npu").size() == 3);
  CHECK(Text{error_of([&] { rewrite::rules_for_target(program, "npv"); })} ==
        Contains("did you mean 'npu'"));
}

}  // namespace
}  // namespace rw::testing
