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

}  // namespace rw::calls
