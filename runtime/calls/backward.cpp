#include "runtime/calls/backward.h"

namespace rw::calls {

std::optional<LinearGrad> LinearGrad::decode(const NodeInfo& node) {
  const LinearGrad call{node.slot_of("x"), node.slot_of("dy")};
  const bool has_rows = node.input(call.x).rank() > 0 && node.input(call.dy).rank() > 0;
  return has_rows ? std::optional(call) : std::nullopt;
}

std::optional<ActivationGrad> ActivationGrad::decode(const NodeInfo& node) {
  const std::string name = node.text("activation").value_or("");
  if (name != "Gelu" && name != "GeluTanh" && name != "Swish") return std::nullopt;
  return ActivationGrad{node.slot_of("dy"), node.slot_of("x"), *named_activation(name, node)};
}

std::optional<NormGrad> NormGrad::decode(const NodeInfo& node) {
  const NormGrad call{node.slot_of("dy"), node.slot_of("x"), node.slot_of("gamma"),
                      is_set(node, "centered"), float_of(node, "epsilon")};
  return node.input(call.x).rank() > 0 ? std::optional(call) : std::nullopt;
}

std::optional<AttentionGrad> AttentionGrad::decode(const NodeInfo& node) {
  const std::optional<Attention> forward = Attention::decode(node);
  if (!forward) return std::nullopt;
  const AttentionGrad call{node.slot_of("dy"), node.slot_of("y"), *forward};
  for (const size_t slot : {call.dy, call.y}) {
    if (node.input(slot).rank() != 3 && node.input(slot).rank() != 4) return std::nullopt;
  }
  return call;
}

}  // namespace rw::calls
