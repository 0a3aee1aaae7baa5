#pragma once

#include <cmath>

#include "runtime/interface/kernel.h"

// The activations of rules/ops/activation.rw, for the `Activation` type of any device's kernels.
namespace rw {

/// Empty for an unknown name.
template <class Activation>
std::optional<Activation> named_activation(std::string_view name, double alpha, double beta) {
  using Kind = typename Activation::Kind;
  static constexpr std::pair<std::string_view, Kind> kKinds[] = {
      {"Abs", Kind::Abs},         {"Clip", Kind::Clip},
      {"Gelu", Kind::Gelu},       {"GeluTanh", Kind::GeluTanh},
      {"Mish", Kind::Mish},       {"HardSigmoid", Kind::HardSigmoid},
      {"Sqrt", Kind::Sqrt},       {"HardSwish", Kind::HardSwish},
      {"Swish", Kind::Swish},     {"LeakyRelu", Kind::LeakyRelu},
      {"Sigmoid", Kind::Sigmoid}, {"Tanh", Kind::Tanh}};
  if (name == "Relu") return Activation{Kind::Clip, 0, INFINITY};
  for (const auto& [known, kind] : kKinds) {
    if (known == name) return Activation{kind, static_cast<float>(alpha), static_cast<float>(beta)};
  }
  return std::nullopt;
}

/// With the node's own `alpha` and `beta`.
template <class Activation>
std::optional<Activation> named_activation(std::string_view name, const NodeInfo& node) {
  return named_activation<Activation>(name, node.number("alpha").value_or(0),
                                      node.number("beta").value_or(0));
}

/// The node's `rw.activation`: none if it has no such attribute, and empty if that is unknown.
template <class Activation>
std::optional<Activation> fused_activation(const NodeInfo& node) {
  const std::optional<std::string> name = node.text("rw.activation");
  if (!name) return Activation{};
  return named_activation<Activation>(*name, node.number("rw.activation.alpha").value_or(0),
                                      node.number("rw.activation.beta").value_or(0));
}

}  // namespace rw
