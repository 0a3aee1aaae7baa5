#include "runtime/calls/activation.h"

#include <cmath>

namespace rw::calls {

namespace {

std::optional<Activation> find_activation(std::string_view name, float alpha, float beta) {
  using enum Activation::Kind;
  static constexpr std::pair<std::string_view, Activation::Kind> kKinds[] = {
      {"Abs", Abs},         {"Clip", Clip},
      {"Gelu", Gelu},       {"GeluTanh", GeluTanh},
      {"Mish", Mish},       {"HardSigmoid", HardSigmoid},
      {"Sqrt", Sqrt},       {"HardSwish", HardSwish},
      {"Swish", Swish},     {"LeakyRelu", LeakyRelu},
      {"Sigmoid", Sigmoid}, {"Tanh", Tanh}};
  if (name == "Relu") return Activation{Clip, 0, INFINITY};
  for (const auto& [known, kind] : kKinds) {
    if (known == name) return Activation{kind, alpha, beta};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Activation> named_activation(std::string_view name, const NodeInfo& node) {
  return find_activation(name, float_of(node, "alpha"), float_of(node, "beta"));
}

std::optional<Activation> fused_activation(const NodeInfo& node) {
  const std::optional<std::string> name = node.text("rw.activation");
  if (!name) return Activation{};
  return find_activation(*name, float_of(node, "rw.activation.alpha"),
                         float_of(node, "rw.activation.beta"));
}

std::optional<Activate> Activate::decode(const NodeInfo& node) {
  const std::string_view name = node.op() == "rw.Swish"              ? "Swish"
                                : node.text("approximate") == "tanh" ? "GeluTanh"
                                                                     : node.op();
  const std::optional<Activation> function = named_activation(name, node);
  return function ? std::optional(Activate{*function}) : std::nullopt;
}

std::optional<Elementwise> Elementwise::decode(const NodeInfo& node) {
  const std::optional<Activation> activation = fused_activation(node);
  return activation ? std::optional(Elementwise{*activation}) : std::nullopt;
}

}  // namespace rw::calls
