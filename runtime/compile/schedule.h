#pragma once

// What a graph is compiled to.

#include <memory>
#include <vector>

#include "engine/graph/graph.h"
#include "runtime/interface/op_call.h"

namespace rw::runtime {

class KernelChoices;
struct Schedule;

/// A value's place in a schedule.
using SlotId = int32_t;
constexpr SlotId kNoSlot = -1;

struct SlotInfo {
  /// Empty unless the slot is a constant.
  Tensor constant;
  /// Whether some step reads the constant itself, and not a packed form of it.
  bool is_resident = false;
  /// The model output whose tensor this value is computed into, or -1.
  int32_t model_output = -1;
};

struct Step {
  enum class Kind : uint8_t {
    /// Computes the small integer tensor `known` from the sizes of the model's inputs.
    Sizes,
    Plain,
    Tuned,
    /// An op that takes or gives a sequence or an optional, and has no subgraph.
    Sequence,
    If,
    Loop,
    Scan,
    SequenceMap
  };

  Kind kind = Kind::Plain;
  /// Whether the results follow from constants and sizes, given that the inputs do.
  bool is_repeatable = false;
  /// One bit for each of the first inputs that this step reads once, and last.
  uint32_t dying_inputs = 0;
  const Node* node = nullptr;
  /// The model's node: `node`, or the one whose body holds it.
  const Node* origin = nullptr;
  const Value* known = nullptr;
  /// The node's operands, captures too. `kNoSlot` is an absent one.
  std::vector<SlotId> inputs;
  std::vector<SlotId> outputs;
  /// The slots whose memory is free after this step.
  std::vector<SlotId> releases;
  /// For a tuned step, what runs when every kernel declines; null if that is the node's body.
  PlainKernel plain = nullptr;
  std::shared_ptr<const KernelChoices> choices;
  /// If: then and else. Loop, Scan and SequenceMap: the body.
  std::vector<Schedule> bodies;
};

/// A graph as a list of steps over numbered slots, with the bodies that have no kernel inlined.
struct Schedule {
  std::vector<SlotInfo> slots;
  std::vector<Step> steps;
  /// The first steps depend only on sizes. They run when those change, and their results stay.
  size_t prologue = 0;
  /// `kNoSlot` where nothing reads it.
  std::vector<SlotId> inputs;
  /// By the place among the enclosing node's captures.
  std::vector<SlotId> captures;
  std::vector<SlotId> outputs;
  /// The slots to release once the outputs are taken.
  std::vector<SlotId> final_releases;
  /// The expanded bodies that steps point into.
  std::vector<std::unique_ptr<Graph>> graphs;
  /// Only a model's own schedule runs on a device; subgraphs and fallbacks run on the CPU.
  bool allows_device = false;
};

}  // namespace rw::runtime
