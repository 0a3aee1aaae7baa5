#include "tests/models/shipped.h"

#include <doctest/doctest.h>

#include <map>

#include "engine/base/text.h"
#include "engine/rewrite/apply/target.h"
#include "runtime/backends/reference/evaluator.h"
#include "runtime/session.h"
#include "verify/compare.h"

namespace rw::testing {

Model with_shipped_rules(const Model& model, std::optional<uint64_t> shuffle_seed) {
  static const lang::Program program = lang::load_program({"rules"});
  Model rewritten = model.clone();
  rewritten.ops.merge(program.ops);
  rewrite::rewrite_model(rewritten, rewrite::rules_for_target(program, ""), reference_evaluator(),
                         {.shuffle_seed = shuffle_seed});
  return rewritten;
}

std::string op_counts(const Model& model) {
  std::map<std::string, int> counts;
  for (const Node* node : model.graph.sorted_nodes()) ++counts[node->op.str()];
  return join(counts, ", ",
              [](const auto& entry) { return entry.first + " " + std::to_string(entry.second); });
}

void check_results_kept(const Model& before, const Model& after, const NamedTensors& inputs) {
  const auto run = [&](const Model& model, Device device) {
    return Session(CompiledModel(model.clone(), {.device = device, .threads = 1})).run(inputs);
  };
  const NamedTensors expected = run(before, Device::Reference);
  CHECK(verify::find_difference(expected, run(after, Device::Reference)).value_or("") == "");
  CHECK(verify::find_difference(expected, run(after, Device::Cpu)).value_or("") == "");
}

}  // namespace rw::testing
