#include <doctest/doctest.h>

#include <map>

#include "api/jobs/run_report.h"
#include "engine/base/text.h"
#include "engine/io/listing.h"
#include "engine/ops/infer.h"
#include "engine/ops/input_dims.h"
#include "engine/passes/fix_dims.h"
#include "engine/rewrite/apply/target.h"
#include "runtime/backends/reference/evaluator.h"
#include "tests/engine/io/scratch.h"
#include "tests/property/graph_maker.h"
#include "tests/property/results.h"
#include "tests/property/seeds.h"

namespace rw {
namespace {

/// Rules may reassociate, and a random graph stacks several layers.
constexpr double kRewriteTolerance = 5e-4;

rewrite::RewriteStats apply_shipped_rules(Model& model, std::optional<uint64_t> shuffle_seed = {},
                                          const std::string& target = "") {
  static const lang::Program program = lang::load_program({"rules"});
  rewrite::add_ops_for_target(model, program, target);
  return rewrite::rewrite_for_target(model, program, target,
                                     rewrite::rules_for_target(program, target),
                                     reference_evaluator(), {.shuffle_seed = shuffle_seed});
}

void check_same_results(const Model& before, const Model& after, Device device, uint64_t seed,
                        double tolerance) {
  INFO(list_nodes(before), "became\n", list_nodes(after));
  for (uint64_t run = 0; run < 2; ++run) {
    const NamedTensors inputs = random_inputs(before, 2 * seed + run);
    std::string difference;
    CHECK_NOTHROW(difference = first_difference(run_on(Device::Reference, before, inputs),
                                                run_on(device, after, inputs), tolerance));
    CHECK(difference == "");
    if (!difference.empty()) return;
  }
}

TEST_CASE("the shipped rules keep a random model's results, in any order and on any kernels") {
  for (const uint64_t seed : seeds(700)) {
    CAPTURE(seed);
    const Model original = random_model(seed, seed % 3 + 2);
    for (const bool shuffled : {false, true}) {
      CAPTURE(shuffled);
      Model model = original.clone();
      CHECK_NOTHROW(apply_shipped_rules(model, shuffled ? std::optional(seed) : std::nullopt));
      check_same_results(original, model, Device::Reference, seed, kRewriteTolerance);
      if (!shuffled) check_same_results(original, model, Device::Cpu, seed, kRewriteTolerance);
    }
  }
}

/// What a run gives, or else its error.
std::pair<NamedTensors, std::string> outcome(Device device, const Model& model,
                                             const NamedTensors& inputs) {
  NamedTensors outputs;
  std::string error = testing::error_of([&] { outputs = run_on(device, model, inputs); });
  return {outputs, outputs.empty() ? error : ""};
}

TEST_CASE("each target keeps the results, and at odd sizes only a stated assumption stops a run") {
  int64_t compared = 0, refused = 0;
  for (const uint64_t seed : seeds(300)) {
    const Model original = random_model(seed, seed % 3 + 2);
    for (const std::string target : {"", "onnxruntime", "onnx23"}) {
      Model model = original.clone();
      INFO("seed ", seed, " under '", target, "'");
      REQUIRE_NOTHROW(apply_shipped_rules(model, {}, target));
      check_same_results(original, model, Device::Reference, seed, kRewriteTolerance);
      INFO(list_nodes(original), "became\n", list_nodes(model), describe_assumptions(model.graph));
      for (uint64_t run = 0; run < 4; ++run) {
        const NamedTensors inputs = edge_inputs(original, 4 * seed + run);
        INFO(jobs::summarize(inputs));
        const auto [expected, unfit] = outcome(Device::Reference, original, inputs);
        if (!unfit.empty()) continue;
        const auto found = outcome(run % 2 == 0 ? Device::Reference : Device::Cpu, model, inputs);
        const bool is_assumed_away = found.second.find("was rewritten for") != std::string::npos;
        ++(is_assumed_away ? refused : compared);
        if (is_assumed_away) continue;
        CHECK((found.second.empty() ? first_difference(expected, found.first, kRewriteTolerance)
                                    : found.second) == "");
      }
    }
  }
  CHECK(compared > refused);
}

TEST_CASE("the random models reach most shipped rules") {
  std::map<std::string, int64_t> hits;
  for (uint64_t seed = 0; seed < 300; ++seed) {
    Model model = random_model(seed, seed % 3 + 2);
    for (const rewrite::RuleStats& stats : apply_shipped_rules(model).rules) {
      hits[stats.rule->name] += stats.hits;
    }
  }
  std::vector<std::string> idle;
  for (const auto& [name, count] : hits) {
    if (count == 0) idle.push_back(name);
  }
  INFO("never fired: ", join(idle, ", "));
  CHECK(2 * idle.size() < hits.size());
}

TEST_CASE("a saved result is a fixed point of the shipped rules") {
  const testing::Scratch scratch;
  for (const uint64_t seed : seeds(60)) {
    CAPTURE(seed);
    Model model = random_model(seed, seed % 3 + 2);
    apply_shipped_rules(model);
    const std::string saved = scratch.saved(model);
    Model again = load_model(scratch / "out.json");
    const rewrite::RewriteStats stats = apply_shipped_rules(again);
    INFO(list_nodes(model), summarize(stats), list_nodes(again));
    CHECK(stats.hits() == 0);
    // Arithmetic on sizes that the first pass wrote out may shrink under one more assumption.
    if (again.graph.assumptions.groups() == model.graph.assumptions.groups())
      CHECK(bool(scratch.saved(again) == saved));
  }
}

TEST_CASE("saving and loading change nothing") {
  const testing::Scratch scratch;
  for (const uint64_t seed : seeds(60)) {
    CAPTURE(seed);
    Model model = random_model(seed, 3);
    infer_model(model);
    if (seed % 2 == 1) apply_shipped_rules(model);
    for (const std::string name : {"out.json", "out.onnx"}) {
      CAPTURE(name);
      const std::string saved = scratch.saved(model, name);
      const Model loaded = load_model(scratch / name);
      // ONNX has fused ops as functions, which come back inlined.
      const bool exact = name == "out.json" || seed % 2 == 0;
      check_same_results(model, loaded, Device::Reference, seed, exact ? 0 : kRewriteTolerance);
      if (exact) CHECK(bool(scratch.saved(loaded, name) == saved));
    }
  }
}

}  // namespace
}  // namespace rw
