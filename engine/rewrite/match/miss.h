#pragma once

// Why a match failed.

#include <string>

#include "engine/graph/graph.h"
#include "engine/lang/source.h"

namespace rw::rewrite {

/// Where an attempt to apply a rule got furthest, and why it went no further.
struct Miss {
  /// The last four come after the whole pattern has matched.
  enum class Cause : uint8_t {
    Op,
    Input,
    Attribute,
    Type,
    Constant,
    Binding,
    Guard,
    Evaluation,
    OutsideReader,
    Replacement
  };

  Cause cause = Cause::Op;
  /// The part of the rule that did not hold.
  lang::Span span;
  /// What was expected, and what was found.
  std::string reason;
  /// The node at which the match went wrong; it may since have been removed.
  const Node* node = nullptr;
  /// How many nodes had matched; -1 before any attempt.
  int matched_nodes = -1;
  /// How many parts of the pattern had matched, which breaks ties.
  int matched_parts = 0;
  /// Those that had matched.
  std::vector<const Node*> nodes;
};

}  // namespace rw::rewrite
