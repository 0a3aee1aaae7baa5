#pragma once

// Activations: as ops of their own, and as the attribute `rw.activation`.

#include "kernels/activation.h"
#include "runtime/calls/call.h"

namespace rw::calls {

/// With the node's own `alpha` and `beta`. Empty for an unknown name.
std::optional<Activation> named_activation(std::string_view name, const NodeInfo& node);
/// The node's `rw.activation`: none if it has no such attribute, and empty if that is unknown.
std::optional<Activation> fused_activation(const NodeInfo& node);

/// An activation of the node's one input.
struct Activate {
  Activation function;

  static std::optional<Activate> decode(const NodeInfo& node);
};
inline const std::initializer_list<const char*> kActivationOps{
    "Abs",  "Gelu",    "HardSigmoid", "HardSwish", "LeakyRelu", "Mish",
    "Relu", "Sigmoid", "Sqrt",        "Tanh",      "rw.Swish"};

/// An elementwise op of all the node's inputs, and then an activation.
struct Elementwise {
  Activation activation;

  static std::optional<Elementwise> decode(const NodeInfo& node);
};

}  // namespace rw::calls
