#include "verify/rules/judge/session_judge.h"

#include "engine/base/refusable.h"
#include "runtime/session.h"
#include "verify/compare.h"

namespace rw::verify {

bool has_sequences(const Graph& graph) {
  return std::ranges::any_of(graph.sorted_nodes(), [](const Node* node) {
    return has_trait(node->op, Trait::OnSequences);
  });
}

Judgement compare_sessions(const Instance& instance, const Graph& rewritten, const OpSet& ops) {
  const auto run = [&](const Graph& graph) {
    Model model{.ops = ops};
    model.graph = graph.clone();
    return Session(CompiledModel(std::move(model), {.device = Device::Reference, .threads = 1}))
        .run(instance.inputs);
  };
  const NamedTensors expected = run(instance.graph);
  const Refusable<NamedTensors> found = refusing_bad_input([&] { return run(rewritten); });
  return {true, found ? find_difference(expected, *found) : found.refusal().reason};
}

}  // namespace rw::verify
