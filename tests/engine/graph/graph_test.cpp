#include "engine/graph/graph.h"

#include <doctest/doctest.h>

#include "engine/base/error.h"

using namespace rw;

TEST_CASE("uses follow edits, and a clone is independent") {
  Graph graph;
  Value* x = graph.add_input("x", {DType::F32, Shape{2}});
  Node* neg = graph.add_node("Neg", std::vector{x});
  Node* add = graph.add_node("Add", std::vector{neg->output(), neg->output()});
  graph.add_output(add->output());
  const Graph copy = graph.clone();

  graph.redirect_uses(*neg->output(), *x);
  graph.remove_node(*neg);
  CHECK(x->uses().size() == 2);
  CHECK(graph.sorted_nodes() == std::vector{add});
  CHECK(copy.node_count() == 2);

  graph.set_operand(*add, 0, add->output());
  CHECK_THROWS_WITH_AS(graph.sorted_nodes(), "the graph has a cycle through Add", Error);
}

TEST_CASE("a deferred tensor keeps its result only once its bytes are read") {
  int computed = 0;
  const Tensor tensor = Tensor::deferred(DType::I64, {2}, [&] {
    ++computed;
    return Tensor::list({4, 5});
  });
  CHECK(tensor.resolved().integer(1) == 5);
  CHECK(tensor.is_deferred());
  CHECK(tensor.integer(0) + tensor.integer(1) == 9);
  CHECK(computed == 2);
}

TEST_CASE("oversized shapes are refused") {
  CHECK_THROWS_AS(Tensor::allocate(DType::F32, {int64_t{1} << 62, 8}), Error);
  CHECK_THROWS_AS(Tensor::allocate(DType::F32, {-1}), Error);
}
