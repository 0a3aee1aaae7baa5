#include "engine/ops/infer.h"

#include "engine/base/text.h"
#include "engine/ops/expand.h"
#include "engine/ops/inference.h"
#include "engine/ops/input_dims.h"
#include "engine/ops/validate.h"

namespace rw {
namespace {

void forget_shapes(Node& node) {
  for (Value* result : node.outputs()) {
    result->type.shape.reset();
    result->elements.reset();
  }
}

void infer_known_op(const InferenceScope& scope, const Schema& schema, Node& node) {
  apply_schema(scope.ops, schema, node);
  try {
    if (scope.ops.has_own_body(node)) {
      infer_through_body(scope.ops, node);
    } else if (schema.infer) {
      Inference inference(scope, schema, node);
      schema.infer(inference);
    }
  } catch (const Error&) {
    // Exporters guard a node that suits only some shapes with an If, so it may never run.
    if (scope.depth == 0 || !node.subgraphs().empty()) throw;
    forget_shapes(node);
  }
}

std::string input_types(const Node& node) {
  constexpr size_t kMaxShown = 10;
  const std::span<Value* const> inputs = node.inputs();
  if (inputs.empty() || inputs.size() > kMaxShown) return "";
  const auto spell = [](const Value* input) { return input ? to_string(input->type) : "none"; };
  return " of (" + join(inputs, ", ", spell) + ")";
}

}  // namespace

void infer_in_scope(const InferenceScope& scope, Node& node) {
  forget_shapes(node);
  for (Value* result : node.outputs()) result->type.dtype = DType::Undefined;
  try {
    const Schema* schema = scope.ops.find(node.op);
    if (schema && !schema->is_foreign) {
      infer_known_op(scope, *schema, node);
    } else if (!schema || !refusing_bad_input([&] { infer_through_body(scope.ops, node); })) {
      infer_foreign_subgraphs(scope, node);
    }
  } catch (const Error& error) {
    fail("{}{}: {}", describe(node), input_types(node), error.what());
  }
}

void infer_node(const OpSet& ops, Node& node) { infer_in_scope({ops}, node); }

void type_captures(const Node& holder, Graph& subgraph, const DimAssumptions& assumptions) {
  for (Value* capture : subgraph.captures()) {
    if (capture->index() >= std::ssize(holder.captures()))
      fail("a subgraph reads an unknown value");
    copy_facts(*holder.captures()[capture->index()], *capture);
    if (!assumptions.empty()) map_dims(*capture, [&](Dim dim) { return assumptions.apply(dim); });
  }
}

void infer_subgraph(const InferenceScope& scope, const Node& node, Graph& body) {
  type_captures(node, body, body.assumptions);
  for (Node* inner : body.sorted_nodes()) infer_in_scope({scope.ops, scope.depth + 1}, *inner);
}

void infer_foreign_subgraphs(const InferenceScope& scope, Node& node) {
  for (Graph* body : node.subgraphs()) {
    for (Value* input : body->inputs()) {
      if (!input->type.shape) continue;
      for (Dim& dim : *input->type.shape) {
        if (!dim.is_constant()) dim = Dim::unknown();
      }
    }
    infer_subgraph(scope, node, *body);
  }
}

void infer_graph(const OpSet& ops, Graph& graph) {
  for (Node* node : graph.sorted_nodes()) infer_node(ops, *node);
}

}  // namespace rw
