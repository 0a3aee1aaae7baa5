#pragma once

// LayerNorm and RMSNorm, alone or after a sum of tensors and embeddings; and GroupNorm.

#include "runtime/calls/activation.h"

namespace rw::calls {

/// The second result, if it is read, is the sum.
struct Norm {
  static constexpr size_t kMostTerms = 4;
  /// A tensor, or a table and the indices of its rows.
  struct Term {
    size_t values, indices = kNoOperand;
  };

  /// Those that the node has, in the order in which the body adds them.
  std::vector<Term> terms;
  size_t gamma, beta = kNoOperand;
  bool centered = true;
  /// How many of the last axes form a row.
  int axes = 1;
  float epsilon = 0;

  static std::optional<Norm> decode(const NodeInfo& node);
};

/// `rw.GroupNorm`, GroupNormalization or InstanceNormalization, of an image with two axes or more.
struct GroupNorm {
  size_t x, gamma, beta;
  /// 0 for as many as there are channels.
  int64_t groups;
  float epsilon;
  Activation activation;

  static std::optional<GroupNorm> decode(const NodeInfo& node);
};

}  // namespace rw::calls
