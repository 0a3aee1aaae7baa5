#pragma once

// Runs a small graph at higher precision.

#include "verify/rules/judge/flat_graph.h"

namespace rw::verify {

struct ExactOptions {
  /// A Cast to a float type coarser than this is part of the meaning, and still rounds.
  double epsilon_in_use = 0;
  /// The integer types whose overflow has a meaning.
  DTypeSet wrapping = 0;
  /// The relative nudge given to each computed float. Constants then get their type's rounding.
  /// The same seed with the opposite sign nudges the other way.
  double nudge = 0;
  uint64_t seed = 0;
};

struct ExactResult {
  std::vector<Tensor> outputs;
  /// No op made an infinity or NaN from finite values, or an integer that has no value.
  bool is_defined = true;
  /// The width of an integer type that overflowed and does not wrap, else 0.
  int overflowed_bits = 0;
  /// Even f64 overflowed or underflowed.
  bool is_extreme = false;
};

/// Runs the graph with every float in f64, as a stand-in for real numbers. With a nudge, the
/// change in the outputs shows how far rounding alone can move them.
ExactResult run_exactly(const FlatGraph& graph, const NamedTensors& inputs,
                        const ExactOptions& options);

/// Whether the op does arithmetic that integers may not hold.
bool may_overflow(OpName op);

/// Whether the step is a Cast that still rounds under these options.
bool is_narrowing(const FlatGraph& graph, const FlatGraph::Step& step, double epsilon_in_use);

}  // namespace rw::verify
