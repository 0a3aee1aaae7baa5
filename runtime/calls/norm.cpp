#include "runtime/calls/norm.h"

namespace rw::calls {

std::optional<Norm> Norm::decode(const NodeInfo& node) {
  const auto slot = [&](std::string_view name) { return node.slot_of(name); };
  const int rank = node.output().rank();
  Norm call{.gamma = slot("gamma"), .beta = slot("beta")};
  if (node.op() == "rw.EmbedLayerNorm") {
    call.terms = {{slot("table"), slot("ids")},
                  {slot("table2"), slot("ids2")},
                  {slot("table3"), slot("ids3")},
                  {slot("addend")}};
  } else if (node.op().starts_with("rw.")) {
    call.terms = {{slot("x")}, {slot("bias")}, {slot("skip")}};
    call.centered = node.op() == "rw.AddLayerNorm";
  } else {
    // The further results of these are statistics.
    if (node.output(1).is_read || node.output(2).is_read) return std::nullopt;
    const bool centered = node.op() == "LayerNormalization";
    const int64_t axis = node.integer("axis").value_or(-1);
    call = {{{slot("X")}},
            slot(centered ? "Scale" : "scale"),
            slot("B"),
            centered,
            static_cast<int>(axis < 0 ? -axis : rank - axis)};
  }
  std::erase_if(call.terms, [&](const Term& term) { return !node.input(term.values); });
  call.epsilon = float_of(node, "epsilon", 1e-5F);
  return call.axes >= 1 && call.axes <= rank ? std::optional(call) : std::nullopt;
}

std::optional<GroupNorm> GroupNorm::decode(const NodeInfo& node) {
  const std::optional<int64_t> groups = node.integer("num_groups");
  const std::optional<Activation> activation = fused_activation(node);
  if (!activation || groups.value_or(1) < 1 || node.output().rank() < 2) return std::nullopt;
  // The three ops name their operands differently, but have them in one order.
  return GroupNorm{0, 1, 2, groups.value_or(0), float_of(node, "epsilon", 1e-5F), *activation};
}

}  // namespace rw::calls
