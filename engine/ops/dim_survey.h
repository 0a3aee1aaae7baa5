#pragma once

// Finds what a graph suggests of its input dims, and may so be assumed where a rewrite needs it:
// that two dims of one name, which the graph brings together, are equal, and that a dim is filled.

#include <set>
#include <string>
#include <vector>

#include "engine/ops/filled_dims.h"
#include "engine/ops/model.h"

namespace rw {

/// A graph with assumptions of its own: the model's, or a branch of an If. What a branch suggests
/// need hold only in the runs that take it.
struct Region {
  const OpSet& ops;
  Graph& graph;
  /// The If; null for the model's graph.
  const Node* holder = nullptr;

  /// The inputs or the captures, from which all of its dims follow.
  std::span<Value* const> sources() const { return holder ? graph.captures() : graph.inputs(); }
  std::map<std::string, Dim> symbols() const;
  void type_sources(const DimAssumptions& assumptions) const;
  void infer(Node& node) const;
  /// Adds to the graph's assumptions, and leaves the types as they are. True if anything is new.
  bool assume(const DimAssumptions& more) const;
};

struct DimSurvey {
  DimAssumptions candidates;
  /// By value id: whether its shape is known under the candidates.
  std::vector<bool> has_known_shape;
  NamesBySymbol names;
  /// Symbols that an If tests for being empty, or for being equal to another of their name.
  std::set<std::string> maybe_empty, maybe_unequal;
};

/// Leaves the types of the graph in no known state. `outer` is the survey of the enclosing region.
DimSurvey survey_dims(const Region& region, const DimSurvey* outer);

/// Infers the model under all that its graph suggests, and records none of it. That is for listing
/// or running the model, and not for saving it.
void infer_as_suggested(Model& model);

}  // namespace rw
