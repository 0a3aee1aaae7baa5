#pragma once

// A node's doc string and metadata, out of its serialised ONNX fields and back.

#include "engine/graph/graph.h"

namespace rw::io {

/// Sets the node's `notes`, and its `extra` to the other fields.
void set_carried_fields(Node& node, std::string_view fields);
std::string carried_fields(const Node& node);

}  // namespace rw::io
