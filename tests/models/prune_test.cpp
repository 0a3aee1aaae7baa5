#include "engine/passes/prune.h"

#include <algorithm>

#include "engine/base/text.h"
#include "engine/ops/sparsity.h"
#include "tests/engine/io/scratch.h"
#include "tests/models/shipped.h"
#include "verify/model/sample_inputs.h"

namespace rw::testing {
namespace {

using Numbers = std::vector<double>;

const Numbers kWhole{1, -5, 3, 2, -9, 6, 7, 8, 4, 4, 4, 4, 0, 2, -1, 0};
const Numbers kPrunedDownColumns{0, -5, 0, 0, -9, 6, 7, 8, 4, 0, 4, 4, 0, 0, 0, 0};
const Numbers kPrunedAlongRows{0, -5, 3, 0, -9, 0, 0, 8, 4, 4, 0, 0, 0, 2, -1, 0};

/// The reasons that pruning gives for a model of these nodes, and its weights `w` afterwards.
std::pair<std::string, Numbers> prune_w(const std::string& nodes) {
  const std::string head = R"({"outputs": ["y"], "inputs": [
      {"name": "x", "dtype": "f32", "shape": [4, 4]}, {"name": "ids", "dtype": "i64", "shape": [4]},
      {"name": "flag", "dtype": "bool", "shape": []}],
    "constants": {"w": {"dtype": "f32", "shape": [4, 4],
                        "data": [1, -5, 3, 2, -9, 6, 7, 8, 4, 4, 4, 4, 0, 2, -1, 0]}},
    "nodes": [)";
  Model model = Scratch().load(head + nodes + "]}");
  const std::string reasons =
      join(passes::prune_model(model), "; ",
           [](const passes::PruneOutcome& outcome) { return outcome.reason; });
  return {reasons, model.graph.constants()[0]->tensor.numbers()};
}

TEST_CASE("pruning keeps the largest two along the axis that the layer sums over") {
  for (const char* layer :
       {R"({"op": "MatMul", "inputs": ["x", "w"], "outputs": ["y"]})",
        R"({"op": "Gemm", "inputs": ["x", "w"], "outputs": ["y"]})",
        R"({"op": "rw.Linear", "inputs": ["x", "w"], "outputs": ["y"]})",
        R"({"op": "rw.GatedLinear", "inputs": ["x", "w"], "outputs": ["y"]})"}) {
    CAPTURE(layer);
    CHECK(prune_w(layer) == std::pair(std::string(), kPrunedDownColumns));
  }
  for (
      const char* layer :
      {R"({"op": "Gemm", "inputs": ["x", "w"], "outputs": ["y"], "attrs": {"transB": 1}})",
       R"({"op": "rw.Linear", "inputs": ["x", "w"], "outputs": ["y"], "attrs": {"transposed": 1}})",
       R"({"op": "Identity", "inputs": ["w"], "outputs": ["copy"]},
           {"op": "Transpose", "inputs": ["copy"], "outputs": ["t"]},
           {"op": "MatMul", "inputs": ["x", "t"], "outputs": ["y"]})"}) {
    CAPTURE(layer);
    CHECK(prune_w(layer) == std::pair(std::string(), kPrunedAlongRows));
  }
}

TEST_CASE("pruning leaves a constant that has another role") {
  CHECK(prune_w(R"({"op": "Gather", "inputs": ["w", "ids"], "outputs": ["rows"]},
                   {"op": "MatMul", "inputs": ["rows", "w"], "outputs": ["y"]})") ==
        std::pair(std::string("it is also read by Gather 'rows'"), kWhole));
  CHECK(prune_w(R"({"op": "MatMul", "inputs": ["x", "w"], "outputs": ["t"]},
                   {"op": "Gemm", "inputs": ["t", "w"], "outputs": ["y"], "attrs": {"transB": 1}})") ==
        std::pair(std::string("layers sum along both of its axes"), kWhole));
  CHECK(prune_w(R"({"op": "MatMul", "inputs": ["w", "x"], "outputs": ["y"]})").second == kWhole);
}

TEST_CASE("pruning sees the readers inside branches") {
  const auto branches = [](const std::string& other_op) {
    return R"({"op": "If", "inputs": ["flag"], "outputs": ["y"], "attrs": {
      "then_branch": {"inputs": [], "outputs": ["a"],
                      "nodes": [{"op": "MatMul", "inputs": ["x", "w"], "outputs": ["a"]}]},
      "else_branch": {"inputs": [], "outputs": ["b"], "nodes": [{"op": ")" +
           other_op + R"(", "inputs": ["x", "w"], "outputs": ["b"]}]}}})";
  };
  CHECK(prune_w(branches("Gemm")).second == kPrunedDownColumns);
  CHECK(prune_w(branches("Add")).second == kWhole);
}

TEST_CASE("a pruned BERT has only sparse layers, and nothing more to prune") {
  Model model = load_model("examples/bert/model.json");
  CHECK(std::ranges::count(passes::prune_model(model), "", &passes::PruneOutcome::reason) == 12);
  CHECK(std::ranges::count(passes::prune_model(model), "it is 2:4 already",
                           &passes::PruneOutcome::reason) == 12);
  const Model sparse = with_shipped_rules(model);
  CHECK(Text{op_counts(sparse)} == doctest::Contains("rw.SparseLinear 8"));
  check_results_kept(model, sparse, verify::sample_inputs(model, {.batch = 2}));
}

TEST_CASE("every float type compresses alike, and a negative zero is a zero") {
  for (const DType dtype : {DType::F16, DType::BF16, DType::F32, DType::F64}) {
    const Tensor whole = Tensor::from_numbers(dtype, {4, 4}, kWhole);
    CHECK(!is_sparse(whole));
    CHECK(pruned(whole).numbers() == kPrunedDownColumns);
    CHECK(sparse_values(whole).numbers() == Numbers{-9, -5, 7, 8, 4, 6, 4, 4});
    CHECK(sparse_positions(whole).numbers() == Numbers{1 + 2 * 4, 0 + 1 * 4, 1 + 2 * 4, 1 + 2 * 4});
    CHECK(is_sparse(Tensor::from_numbers(dtype, {4, 1}, Numbers{1, -0.0, 0, 2})));
  }
}

TEST_CASE("large weights are pruned only when they are read") {
  const Tensor large = Tensor::zeros(DType::F32, {512, 512});
  CHECK(pruned(large).is_deferred());
  CHECK(sparse_values(large).is_deferred());
  CHECK(pruned(large).resolved() == large);
}

TEST_CASE("only float matrices of whole groups can be compressed") {
  CHECK(error_of([] {
          sparse_values(Tensor::zeros(DType::F32, {6, 2}));
        }) == "expected a float matrix with a multiple of 4 rows, found f32[6, 2]");
  CHECK(!is_sparse(Tensor::zeros(DType::I32, {4, 2})));
}

}  // namespace
}  // namespace rw::testing
