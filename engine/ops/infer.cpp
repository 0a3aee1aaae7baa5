#include "engine/ops/infer.h"

#include "engine/base/text.h"
#include "engine/ops/expand.h"
#include "engine/ops/inference.h"
#include "engine/ops/standard/families.h"
#include "engine/ops/validate.h"

namespace rw {
namespace {

void forget_shapes(Node& node) {
  for (Value* result : node.outputs()) {
    result->type.shape.reset();
    result->elements.reset();
  }
}

void fill_from_declared(Value& result) {
  if (result.type.dtype == DType::Undefined) result.type.dtype = result.declared->dtype;
  if (result.type.shape || !result.declared->shape) return;
  result.type.shape = result.declared->shape;
  // `infer_model` leaves unbounded each name that is not an input's.
  for (Dim& dim : *result.type.shape) {
    if (dim.bounds().low < 0 || dim.is_opaque()) dim = Dim::unknown();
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
    if (const Schema* schema = scope.ops.find(node.op)) {
      infer_known_op(scope, *schema, node);
    } else {
      infer_foreign_subgraphs(scope, node);
    }
  } catch (const Error& error) {
    fail("{}{}: {}", describe(node), input_types(node), error.what());
  }
  for (Value* result : node.outputs()) {
    if (result->declared) fill_from_declared(*result);
  }
}

void infer_node(const OpSet& ops, Node& node) { infer_in_scope({ops}, node); }

void infer_graph(const OpSet& ops, Graph& graph) {
  for (Node* node : graph.sorted_nodes()) infer_node(ops, *node);
}

}  // namespace rw
