// Work must grow no faster than the model. It is counted, and not timed.

#include "engine/lang/load/program.h"
#include "engine/rewrite/apply/target.h"
#include "runtime/backends/reference/evaluator.h"
#include "tests/runtime/models.h"

namespace rw::testing {
namespace {

rewrite::RewriteStats apply_shipped(Draft& g) {
  static const lang::Program program = lang::load_program({"rules"});
  return rewrite::rewrite_model(g.model, rewrite::rules_for_target(program, ""),
                                reference_evaluator());
}

const rewrite::RuleStats& stats_of(const rewrite::RewriteStats& stats, const std::string& rule) {
  return *std::ranges::find(stats.rules, rule,
                            [](const rewrite::RuleStats& of) { return of.rule->name; });
}

TEST_CASE("a wide Concat is not tried again for each operand that changes") {
  Draft g;
  Value* x = g.in("x", {named("n"), 4});
  std::vector<Value*> branches(2000);
  for (size_t i = 0; i < branches.size(); ++i)
    branches[i] = g("Relu", {g("Add", {x, g.scalar(static_cast<double>(i + 1), DType::F32)})});
  g.out(g.concat(branches, 1));
  const rewrite::RewriteStats stats = apply_shipped(g);
  CHECK(stats_of(stats, "attach_activation").hits == 2000);
  CHECK(stats_of(stats, "drop_empty_concat_operand").attempts < 10);
}

TEST_CASE("thousands of slices of one value become a Split, or stay, within the budgets") {
  constexpr int64_t kSlices = 5000;
  for (const int64_t width : {1, 2}) {
    Draft g;
    Value* x = g.in("x", {kSlices + width - 1});
    for (int64_t i = 0; i < kSlices; ++i)
      g.out(g("Tanh", {g("Slice", {x, g.list({i}), g.list({i + width}), g.list({0})})}));
    CHECK(stats_of(apply_shipped(g), "slices_to_split").hits == (width == 1 ? 1 : 0));
  }
}

TEST_CASE("a wide group fires once the member that spoiled it is gone") {
  Draft g;
  Value* x = g.in("x", {200});
  const auto slice = [&](int64_t start, int64_t end) {
    return g("Slice", {x, g.list({start}), g.list({end}), g.list({0})});
  };
  g.out(g("Slice", {slice(0, 2), g.list({0}), g.list({1}), g.list({0})}));
  for (int64_t i = 1; i < 200; ++i) g.out(g("Tanh", {slice(i, i + 1)}));
  CHECK(stats_of(apply_shipped(g), "slices_to_split").hits == 1);
}

TEST_CASE("a run computes a chain of constants that each read the last twice") {
  Draft g;
  Value* h = g.graph.add_constant(f32({70000}, Numbers(70000, -1)));
  for (int step = 0; step < 60; ++step) h = g("Sub", {g("Neg", {h}), h});
  g.out(g("Add", {g.in("x", {1}), h}));
  CHECK(g.session().run({{"x", f32({1}, {0})}})[0].tensor.number(9) == -0x1p60);
}

}  // namespace
}  // namespace rw::testing
