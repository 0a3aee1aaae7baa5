#pragma once

// The symbols that stand for the dims of a model's inputs. A name in a file is no promise that two
// dims are equal, so each has a symbol of its own: the first `seq` is `seq`, and one on axis 1 of
// a later input `mask` is `seq@mask[1]`.

#include <absl/functional/function_ref.h>

#include <map>
#include <string>
#include <vector>

#include "engine/graph/graph.h"

namespace rw {

struct InputDim {
  std::string symbol;
  /// As the file has it.
  std::string name;
  size_t input;
  int axis;
};

/// The type with the file's names, whatever inference has made of it.
inline const Type& declared_type(const Value& input) {
  return input.declared ? *input.declared : input.type;
}

/// The axes whose declared size is a name, in order.
std::vector<InputDim> input_dims(const Graph& graph);
/// The symbols of each name.
std::map<std::string, std::vector<std::string>> symbols_by_name(const Graph& graph);

/// Gives each input the type that follows from its declaration and these assumptions.
void type_inputs(Graph& graph, const DimAssumptions& assumptions);

/// Replaces each symbolic dim in a value's shape and elements.
void map_dims(Value& value, absl::FunctionRef<Dim(Dim)> map);
/// Adds the symbols in a value's shape and elements that are not opaque, by name.
void collect_symbols(const Value& value, std::map<std::string, Dim>& symbols);

/// The graph's assumptions as a file keeps them: a group that is every dim of one name is only
/// that name, in `key`.
struct SavedAssumption {
  std::string key;
  DimGroup group;
};
std::vector<SavedAssumption> saved_assumptions(const Graph& graph);
/// The graph must have its inputs.
void restore_assumptions(Graph& graph, const std::vector<SavedAssumption>& saved);

/// One line for the graph, and one for each branch that has assumptions of its own.
std::string describe_assumptions(const Graph& graph);

}  // namespace rw
