#pragma once

// The engine's one way to reach a kernel.

#include <span>
#include <vector>

#include "engine/graph/attribute.h"
#include "engine/graph/op_name.h"

namespace rw {

/// How the engine computes without knowing a kernel. The runtime implements it, with an object
/// that lives as long as the process, since deferred constants call it while they are saved.
class Evaluator {
 public:
  virtual ~Evaluator() = default;

  /// Whether `evaluate` takes this standard op.
  virtual bool supports(OpName op) const = 0;
  /// One standard op with no subgraph and no extension attribute. An absent input is an empty
  /// Tensor; absent attributes take their defaults. Throws an Error on bad input.
  virtual std::vector<Tensor> evaluate(OpName op, std::span<const Tensor> inputs,
                                       const Attributes& attributes, size_t output_count) const = 0;
};

}  // namespace rw
