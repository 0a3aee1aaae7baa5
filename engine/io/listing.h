#pragma once

#include <string>

#include "engine/ops/model.h"

/// A model as text for a terminal. Names from the model are escaped.
namespace rw {

/// Its opsets, inputs, outputs, assumptions, weights and op counts.
std::string summarize_model(const Model& model);

/// One line a node, in the manner of a rule: `y: f32[n, 2] = Add(x, b)`.
std::string list_nodes(const Model& model);

/// `name = value`, with an element type by its name.
std::string describe_attribute(const OpSet& ops, OpName op, const std::string& name,
                               const Attribute& value);

/// Its values if they are few, and else its type.
std::string describe_constant(const Tensor& tensor);

}  // namespace rw
