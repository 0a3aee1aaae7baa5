#pragma once

// Converts nodes to opset 23, on import.

#include <span>
#include <string_view>

#include "engine/ops/model.h"

namespace rw::passes {

/// Heads the name of a standard op that has no opset 23 form. Under that name it is an unknown op,
/// which means what the model's own opset says.
constexpr std::string_view kUnconvertedPrefix = "ai.onnx.";

struct PlacedNode {
  Graph* graph;
  Node* node;
};

/// Turns `nodes`, which have the form of the model's own opset, into that of opset 23. Then infers
/// the model.
void upgrade_and_infer(Model& model, std::span<const PlacedNode> nodes);

}  // namespace rw::passes
