#pragma once

// A cheap filter before matching.

#include <vector>

#include "engine/lang/ast.h"

namespace rw::rewrite {

class Worklist;

/// The ops and constants that a pattern needs near its top. Checking it binds nothing and
/// allocates nothing, and spares the matcher most attempts that would fail.
struct Outline {
  enum class Kind : uint8_t {
    Anything,
    Constant,
    Contents,  ///< A constant, or a value whose elements are inferred.
    Node,      ///< One of `ops`, with inputs that fit `parts`.
    Either,    ///< One of `parts`.
  };
  static constexpr int kAnySlot = -1;

  Kind kind = Kind::Anything;
  /// For a part of a Node: the input that it speaks of.
  int slot = kAnySlot;
  std::vector<OpName> ops;
  std::vector<Outline> parts;
};

Outline outline_of(const lang::Definition& rule);

/// False only if the rule cannot match at `root`. The worklist, which may be null, watches the
/// other nodes that it looks into.
bool may_match(const Outline& outline, const Node& root, Worklist* worklist);

/// Ops, one of which makes an input of every match whose root is a `root`; empty if there are none.
std::vector<OpName> feeders_of(const Outline& outline, OpName root);

}  // namespace rw::rewrite
