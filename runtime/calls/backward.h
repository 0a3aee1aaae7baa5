#pragma once

// The ops of rules/ops/backward.rw, which says what each part means.

#include "runtime/calls/activation.h"
#include "runtime/calls/attention.h"

namespace rw::calls {

/// Both inputs have rank 1 or more.
struct LinearGrad {
  size_t x, dy;

  static std::optional<LinearGrad> decode(const NodeInfo& node);
};

/// The function is Gelu, GeluTanh or Swish.
struct ActivationGrad {
  size_t dy, x;
  Activation function;

  static std::optional<ActivationGrad> decode(const NodeInfo& node);
};

/// `x` has rank 1 or more.
struct NormGrad {
  size_t dy, x, gamma;
  bool centered;
  float epsilon;

  static std::optional<NormGrad> decode(const NodeInfo& node);
};

/// `dy` and `y` have rank 3 or 4.
struct AttentionGrad {
  size_t dy, y;
  Attention forward;

  static std::optional<AttentionGrad> decode(const NodeInfo& node);
};

}  // namespace rw::calls
