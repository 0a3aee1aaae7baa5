#pragma once

// Decides whether a rewrite changed a result.

#include <optional>
#include <string>

#include "verify/rules/judge/exact_run.h"

namespace rw::verify {

constexpr DTypeSet kUnsignedDTypes =
    dtype_bit(DType::U8) | dtype_bit(DType::U16) | dtype_bit(DType::U32) | dtype_bit(DType::U64);

struct Judgement {
  /// False if the original does not run on these inputs, or gives nothing finite.
  bool compared = false;
  std::optional<std::string> difference;
};

/// Tells a change of meaning from rounding, on small graphs. A difference counts only if it shows
/// both in the graphs' own types and in f64, and is more than nudges of a rounding's size explain.
class Judge {
 public:
  /// Inputs on which the original overflows an integer type outside `wrapping` are not judged.
  Judge(FlatGraph before, FlatGraph after, DTypeSet wrapping = kUnsignedDTypes);

  Judgement compare(const NamedTensors& inputs) const;
  /// The least work of the last comparison, in small nodes run.
  int64_t cost() const {
    constexpr int64_t kElementsPerNode = 50;
    return std::ssize(before_.steps) + std::ssize(after_.steps) +
           (before_.element_total + after_.element_total) / kElementsPerNode;
  }

 private:
  struct Suspect {
    size_t output;
    int64_t element;
    double tolerance;
  };

  Judgement compare_or_fail(const NamedTensors& inputs) const;
  double tolerance(DType dtype) const;
  std::vector<Suspect> find_suspects(std::span<const Tensor> was,
                                     std::span<const Tensor> now) const;
  std::vector<Suspect> confirm(std::vector<Suspect> suspects, const NamedTensors& inputs,
                               const ExactResult& was) const;
  std::optional<Suspect> find_new_overflow(std::span<const Suspect> suspects,
                                           std::span<const Tensor> now) const;

  FlatGraph before_, after_;
  ExactOptions exact_;
  /// Either graph rounds f64 to f32, which only a fine tolerance can see.
  bool is_fine_ = false;
};

}  // namespace rw::verify
