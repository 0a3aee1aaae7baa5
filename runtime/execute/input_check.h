#pragma once

#include <unordered_map>
#include <vector>

#include "engine/ops/model.h"

namespace rw::runtime {

using SymbolNumbers = std::unordered_map<std::string, size_t>;

/// Numbers the symbols that are whole dims of the graph's inputs.
SymbolNumbers number_input_symbols(const Graph& graph);

/// Sets `tensors` to the given tensor, or else the default, for each input of the graph.
/// Throws for a name that is unknown, repeated or missing, and for a wrong element type.
void match_inputs(const Graph& graph, const NamedTensors& given,
                  std::vector<const Tensor*>& tensors);

/// Sets `sizes` to each symbol's size. Throws for a wrong shape, or a broken assumption.
void bind_symbols(const Model& model, const SymbolNumbers& numbers,
                  const std::vector<const Tensor*>& tensors, std::vector<int64_t>& sizes);

}  // namespace rw::runtime
