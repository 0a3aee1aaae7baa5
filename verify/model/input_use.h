#pragma once

// Finds what kind of values an input must hold, from how the graph uses it and never from its name.

#include <vector>

#include "engine/ops/op_set.h"

namespace rw::verify {

struct InputUse {
  enum class Role : uint8_t {
    Number,
    /// Its root or logarithm is taken.
    Positive,
    /// A size, a divisor or an exponent.
    Count,
    Index,
    /// Ones keep and zeros hide.
    Mask,
    /// Added to attention's scores, where `fill` hides.
    Bias,
  };
  /// An axis that the input indexes, after `offset` is added to it.
  struct Table {
    Dim size;
    int64_t offset;
  };

  Role role = Role::Number;
  std::vector<Table> tables;
  /// The constants that it is compared with or clipped to.
  std::vector<double> thresholds;
  double fill = 0;
  /// A mask that is only tested takes any number, and a plain index may count from the end.
  bool takes_negatives = true;

  bool hides() const { return role == Role::Mask || role == Role::Bias; }
};

/// Looks into op bodies and subgraphs too. The graph must be inferred.
InputUse find_input_use(const OpSet& ops, const Value& input);

}  // namespace rw::verify
