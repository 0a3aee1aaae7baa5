#include <doctest/doctest.h>

#include <map>

#include "engine/base/error.h"
#include "engine/io/listing.h"
#include "engine/ops/infer.h"
#include "runtime/backends/reference/evaluator.h"
#include "tests/property/graph_maker.h"
#include "tests/property/seeds.h"

namespace rw {
namespace {

/// Runs a model node by node, and holds each inferred fact against the real tensor.
class FactChecker {
 public:
  FactChecker(const Graph& graph, const NamedTensors& inputs) : tensors_(graph.value_id_limit()) {
    for (const Value* constant : graph.constants()) tensors_[constant->id()] = constant->tensor;
    for (size_t i = 0; i < inputs.size(); ++i) record(*graph.inputs()[i], inputs[i].tensor);
    for (const Node* node : graph.sorted_nodes()) run(*node);
  }

  std::string first_falsehood;

 private:
  void run(const Node& node) {
    std::vector<Tensor> operands;
    for (const Value* input : node.inputs()) {
      operands.push_back(input ? tensors_[input->id()] : Tensor());
    }
    const std::vector<Tensor> results =
        reference_evaluator().evaluate(node.op, operands, node.attributes, node.outputs().size());
    for (const Value* result : node.outputs()) record(*result, results[result->index()]);
  }

  /// A symbol, known or not, takes the first number that it meets and must keep it.
  bool holds(Dim claim, int64_t real) {
    if (const std::string* name = claim.symbol_name()) sizes_.try_emplace(*name, real);
    const std::optional<int64_t> claimed = claim.evaluate([&](const std::string& name) {
      return sizes_.contains(name) ? std::optional(sizes_[name]) : std::nullopt;
    });
    return claimed.value_or(real) == real && claim.bounds().low <= real &&
           real <= claim.bounds().high;
  }

  bool hold(const std::vector<Dim>& claims, const Ints& real) {
    return std::ranges::equal(claims, real, [&](Dim a, int64_t b) { return holds(a, b); });
  }

  void record(const Value& value, const Tensor& real) {
    tensors_[value.id()] = real;
    const bool right = value.type.dtype == real.dtype() &&
                       (!value.type.shape || hold(*value.type.shape, real.sizes())) &&
                       (!value.elements || hold(*value.elements, real.integers()));
    if (right || !first_falsehood.empty()) return;
    first_falsehood = value.name + " is " + to_string(type_of(real)) + ", inferred as " +
                      to_string(value.type) + " holding " +
                      to_string(value.elements.value_or(Shape()));
  }

  std::vector<Tensor> tensors_;
  std::map<std::string, int64_t> sizes_;
};

bool are_within_bounds(const Graph& graph, const NamedTensors& inputs) {
  return std::ranges::equal(
      graph.inputs(), inputs, [](const Value* input, const NamedTensor& given) {
        return std::ranges::equal(shape_of(input), given.tensor.sizes(),
                                  [](Dim dim, int64_t size) { return size >= dim.bounds().low; });
      });
}

TEST_CASE("inferred types and elements are the real ones") {
  int64_t odd_runs = 0;
  for (const uint64_t seed : seeds(400)) {
    CAPTURE(seed);
    Model model = random_model(seed, seed % 2 + 1);
    infer_model(model);
    for (uint64_t run = 0; run < 3; ++run) {
      CHECK(FactChecker(model.graph, random_inputs(model, 3 * seed + run)).first_falsehood == "");
      const NamedTensors odd = edge_inputs(model, 3 * seed + run);
      // A fact need hold only in runs that succeed. An image smaller than a kernel makes none.
      if (!are_within_bounds(model.graph, odd)) continue;
      try {
        const FactChecker checker(model.graph, odd);
        INFO(list_nodes(model));
        CHECK(checker.first_falsehood == "");
        ++odd_runs;
      } catch (const Error&) {
        continue;
      }
    }
  }
  CHECK(odd_runs > 100);
}

}  // namespace
}  // namespace rw
