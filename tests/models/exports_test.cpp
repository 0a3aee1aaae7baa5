// Real architectures at toy size, as PyTorch exports them.

#include <algorithm>
#include <map>

#include "engine/passes/fix_dims.h"
#include "tests/engine/io/scratch.h"
#include "tests/models/shipped.h"
#include "verify/model/sample_inputs.h"

namespace rw::testing {
namespace {

using OpCounts = std::map<std::string, int64_t>;
using DimSizes = std::map<std::string, int64_t>;

void check_counts(const Model& model, const OpCounts& wanted) {
  const std::vector<Node*> nodes = model.graph.sorted_nodes();
  for (const auto& entry : wanted) {
    INFO(entry.first, " in ", op_counts(model));
    const auto is_that_op = [&](const Node* node) { return node->op.str() == entry.first; };
    CHECK(std::ranges::count_if(nodes, is_that_op) == entry.second);
  }
}

/// The fusions must not depend on the order of the worklist, nor be lost when dims of 1 let the
/// simplifying rules change the graph's form.
void check_export(const std::string& path, const OpCounts& wanted, const DimSizes& usual,
                  const DimSizes& ones) {
  const Model original = load_model(path);
  const Model rewritten = with_shipped_rules(original);
  check_counts(rewritten, wanted);
  check_results_kept(
      original, rewritten,
      verify::sample_inputs(original, {.dims = usual, .padding = verify::Padding::Right}));
  check_results_kept(original, rewritten, verify::sample_inputs(original, {.dims = ones}));
  for (const uint64_t seed : {1, 2, 3}) {
    CAPTURE(seed);
    check_counts(with_shipped_rules(original, seed), wanted);
  }

  INFO("with fixed dims of 1");
  Model fixed = original.clone();
  passes::fix_dims(fixed, ones);
  const Model specialised = with_shipped_rules(fixed);
  check_counts(specialised, wanted);
  check_results_kept(original, specialised, verify::sample_inputs(original, {.dims = ones}));
}

TEST_CASE("BERT fuses") {
  check_export("examples/bert/model.json",
               {{"rw.EmbedLayerNorm", 1},
                {"rw.Attention", 2},
                {"rw.Linear", 8},
                {"rw.AddLayerNorm", 4},
                {"MatMul", 0},
                {"Gelu", 0},
                {"Erf", 0}},
               {{"batch", 2}, {"seq", 7}}, {{"batch", 1}, {"seq", 1}});
}

TEST_CASE("GPT-2 fuses") {
  check_export("tests/models/exports/gpt2_dynamo18_sdpa.onnx",
               {{"rw.EmbedLayerNorm", 1},
                {"rw.Attention", 2},
                {"rw.Linear", 9},
                {"rw.AddLayerNorm", 4},
                {"MatMul", 0},
                {"Gelu", 0},
                {"Tanh", 0}},
               {{"batch", 2}, {"seq", 7}}, {{"batch", 1}, {"seq", 1}});
}

TEST_CASE("Llama with a cache fuses") {
  check_export("tests/models/exports/llama_past_dynamo18_eager.onnx",
               {{"rw.Attention", 2},
                {"rw.GatedLinear", 2},
                {"rw.Linear", 7},
                {"rw.AddRmsNorm", 4},
                {"RMSNormalization", 1},
                {"rw.Rotary", 0},
                {"Softmax", 0}},
               {{"batch", 2}, {"seq", 4}, {"past_seq", 3}, {"total_seq", 7}},
               {{"batch", 1}, {"seq", 1}, {"past_seq", 3}, {"total_seq", 4}});
}

TEST_CASE("ResNet fuses") {
  check_export("tests/models/exports/resnet_ts17_none.onnx",
               {{"Conv", 14}, {"rw.ConvAdd", 5}, {"rw.Linear", 1}, {"Add", 0}, {"Relu", 0}},
               {{"batch", 2}}, {{"batch", 1}});
}

}  // namespace
}  // namespace rw::testing
