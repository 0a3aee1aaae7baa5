#include "tests/engine/rewrite/rewritten.h"

#include <deque>

#include "engine/base/text.h"
#include "engine/rewrite/apply/test_case.h"
#include "runtime/backends/reference/evaluator.h"

namespace rw::testing {
namespace {

class NoFolding : public Evaluator {
  bool supports(OpName) const override { return false; }
  std::vector<Tensor> evaluate(OpName op, std::span<const Tensor> inputs,
                               const Attributes& attributes, size_t output_count) const override {
    return reference_evaluator().evaluate(op, inputs, attributes, output_count);
  }
};

}  // namespace

Model graph_of(const std::string& lines) {
  const lang::Program program = lang::load_program_text({"graph.rw", "test \"\" {" + lines + "}"});
  return rewrite::TestCase(program.modules[0]->definitions[0], program.ops, NoFolding())
      .model()
      .clone();
}

rewrite::RewriteStats rewrite_with(Model& model, const std::string& rules,
                                   const rewrite::RewriteOptions& options) {
  // The statistics point into the program.
  static std::deque<lang::Program> programs;
  const lang::Program& program =
      programs.emplace_back(lang::load_program_text({"rules.rw", rules}));
  model.ops.merge(program.ops);
  return rewrite::rewrite_model(model, program.rules, reference_evaluator(), options);
}

std::string ops_of(const Graph& graph) {
  return join(graph.sorted_nodes(), " ", [](const Node* node) {
    std::string text = node->op.str();
    for (const Graph* subgraph : node->subgraphs()) text += "{" + ops_of(*subgraph) + "}";
    return text;
  });
}

}  // namespace rw::testing
