#pragma once

// Replaces a fused op or an extension attribute by its body.

#include "engine/base/refusable.h"
#include "engine/ops/op_set.h"

namespace rw {

/// A body from which they are hidden serves every node that has the same BodyKey.
enum class LargeConstants : uint8_t { Shown, Hidden };

/// The node's meaning as a graph of its own, inferred. It has one input for each present input of
/// the node, with the same facts (a constant stays `is_constant`), and one output for each result.
/// One step only: a node with extension attributes gives its base op followed by their bodies,
/// and any other gives its schema's body, which may call further fused ops.
/// The result can depend on attributes, present inputs, types and shapes.
Graph expand_node(const OpSet& ops, const Node& node, LargeConstants large = LargeConstants::Shown);
/// Refuses if the body asks for a type or a rank that is not known, or does not cover the node.
inline Refusable<Graph> try_expand_node(const OpSet& ops, const Node& node) {
  return refusing_bad_input([&] { return expand_node(ops, node); });
}

/// Sets the facts of the results of a node for which `OpSet::has_own_body` holds.
void infer_through_body(const OpSet& ops, Node& node);

}  // namespace rw
