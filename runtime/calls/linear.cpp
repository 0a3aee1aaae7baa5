#include "runtime/calls/linear.h"

namespace rw::calls {

namespace {

std::optional<Linear> decode_standard(const NodeInfo& node) {
  Linear call{.x = node.slot_of("A"),
              .w = node.slot_of("B"),
              .transposed = node.integer("transB").value_or(0) != 0,
              .scale = float_of(node, "alpha", 1)};
  const ValueFacts& c = node.input(node.slot_of("C"));
  if (node.integer("transA").value_or(0) != 0 || (c && float_of(node, "beta", 1) != 1))
    return std::nullopt;
  (c.rank() == 2 && c.dim(0) != 1 ? call.residual : call.bias) = node.slot_of("C");
  return call;
}

bool are_sparse_weights(const ValueFacts& values, const ValueFacts& positions) {
  return values.is_constant && positions.is_constant && positions.dtype == DType::U8 &&
         positions.rank() == 2 &&
         values.dims == std::vector{2 * positions.dim(0), positions.dim(1)};
}

std::optional<Linear> decode_fused(const NodeInfo& node) {
  Linear call{.x = node.slot_of("x"),
              .bias = node.slot_of("bias"),
              .residual = node.slot_of("residual"),
              .positions = node.slot_of("positions"),
              .transposed = is_set(node, "transposed"),
              .gated = node.op() == "rw.GatedLinear"};
  call.w = node.slot_of(call.is_sparse() ? "values" : "w");
  const std::optional<Activation> activation =
      call.gated ? named_activation(node.text("activation").value_or(""), node)
                 : fused_activation(node);
  if (!activation || (call.gated && node.text("rw.activation")) ||
      (call.is_sparse() && !are_sparse_weights(node.input(call.w), node.input(call.positions))))
    return std::nullopt;
  call.activation = *activation;
  return call;
}

}  // namespace

std::optional<Linear> Linear::decode(const NodeInfo& node) {
  const std::optional<Linear> call =
      node.op().starts_with("rw.") ? decode_fused(node) : decode_standard(node);
  if (!call || node.input(call->x).rank() < 1) return std::nullopt;
  const ValueFacts& w = node.input(call->w);
  return w.rank() == 2 && w.dim(0) != 0 && w.dim(1) != 0 ? call : std::nullopt;
}

}  // namespace rw::calls
