#include "engine/passes/prune.h"
#include "tests/engine/io/scratch.h"
#include "tests/models/shipped.h"
#include "verify/model/sample_inputs.h"

namespace rw::testing {
namespace {

Model example(const std::string& name) { return load_model("examples/" + name + "/model.json"); }

/// The ops that the shipped rules leave, once the results are seen to be the same.
std::string ops_left(const Model& model) {
  const Model rewritten = with_shipped_rules(model);
  check_results_kept(model, rewritten, verify::sample_inputs(model, {.batch = 2, .length = 3}));
  return op_counts(rewritten);
}

TEST_CASE("example: the head chain is one layer") {
  CHECK(ops_left(example("head_chain")) == "rw.Linear 1");
}

TEST_CASE("example: the transpose is a reshape") {
  CHECK(ops_left(example("transpose")) == "Reshape 1");
}

TEST_CASE("example: each elementwise op takes one activation") {
  CHECK(ops_left(example("activation")) == "Add 1, Mul 1, Tanh 1");
}

TEST_CASE("example: the attention block is four ops") {
  CHECK(ops_left(example("attention")) == "rw.AddLayerNorm 1, rw.Attention 1, rw.Linear 2");
}

TEST_CASE("example: layers become sparse only once they are pruned") {
  Model layer = example("sparse"), attention = example("attention");
  CHECK(ops_left(layer) == "rw.Linear 1");
  passes::prune_model(layer);
  passes::prune_model(attention);
  CHECK(ops_left(layer) == "rw.SparseLinear 1");
  CHECK(ops_left(attention) == "rw.AddLayerNorm 1, rw.Attention 1, rw.SparseLinear 2");
}

}  // namespace
}  // namespace rw::testing
