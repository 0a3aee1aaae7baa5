#pragma once

// How far one output is from another, as a whole. Two runs that round differently flip different
// quantization steps, so they cannot be held against each other element by element.

#include <string>

#include "engine/graph/tensor.h"

namespace rw::verify {

struct Deviation {
  /// Of the gaps between finite floats, relative to the output's size.
  double largest = 0, mean = 0;
  /// The share of elements that differ in another way: integers, infinities and NaN.
  double changed = 0;
  bool has_other_shape = false;
  /// Of the worst element: "has 1 at element 2, and had 3".
  std::string description;

  void widen(const Deviation& other);
  /// Whether it is at most a few times `noise`, by each measure.
  bool is_within(const Deviation& noise) const;
  /// Whether noise of this size would hide most mistakes.
  bool is_gross() const;
};

/// A gap of up to `tolerance` times the output's size plus the element's counts as none, and so
/// does any at the elements that are `excused`, which may be empty.
Deviation measure_deviation(const Tensor& expected, const Tensor& found, double tolerance,
                            const std::vector<bool>& excused);

}  // namespace rw::verify
