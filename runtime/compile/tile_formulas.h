#pragma once

// Standard ops as tile instructions.

#include <optional>
#include <span>

#include "engine/graph/graph.h"
#include "kernels/tile/program.h"

namespace rw::runtime {

/// A value of a tile program that is being written. Arithmetic on terms appends instructions.
struct Term {
  tile::Program* program = nullptr;
  tile::ValueId id = 0;

  /// False for an absent input.
  explicit operator bool() const { return program != nullptr; }
};

Term append_instruction(tile::Program& program, const tile::Instruction& instruction);

/// Whether the op's second input lists axes, and is no operand.
bool is_tiled_reduction(OpName op);
/// Whether the node has a formula that works along the last axis.
bool works_along_rows(OpName op);

/// The first result of a standard op, from the terms of its inputs. Empty if
/// the op has no formula, or works along any other axis than the last.
std::optional<Term> apply_formula(const Node& node, std::span<const Term> inputs);

}  // namespace rw::runtime
