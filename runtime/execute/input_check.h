#pragma once

// Checks a run's inputs against the model, and binds its symbolic dims.

#include <optional>
#include <unordered_map>
#include <vector>

#include "engine/ops/input_dims.h"
#include "runtime/interface/kernel.h"

namespace rw::runtime {

using SymbolNumbers = std::unordered_map<std::string, size_t>;

/// Numbers the symbols that are whole dims of the graph's inputs.
SymbolNumbers number_input_symbols(const Graph& graph);

/// Sets `tensors` to the given tensor, else the carried one, else the default, for each input of
/// the graph. Throws for a name that is unknown, repeated or missing, and for a wrong element type.
void match_inputs(const Graph& graph, const NamedTensors& given,
                  absl::FunctionRef<TensorView(size_t)> carried, std::vector<TensorView>& tensors);

/// Sets `sizes` to each symbol's size. Throws for a wrong rank or fixed size. If the graph's types
/// take more for granted than these tensors give, says what.
std::optional<std::string> bind_symbols(const Graph& graph, const SymbolNumbers& numbers,
                                        std::span<const TensorView> tensors,
                                        std::vector<int64_t>& sizes);

/// Holds the inputs of a model to what its rewrites assumed.
class AssumptionCheck {
 public:
  explicit AssumptionCheck(const Graph& graph);
  /// How the tensors break `assumptions`, which are the graph's or a branch's.
  std::optional<std::string> find_breach(const DimAssumptions& assumptions,
                                         std::span<const TensorView> tensors) const;

 private:
  const Graph& graph_;
  std::vector<InputDim> dims_;
  /// In `dims_`.
  SymbolNumbers places_;
};

}  // namespace rw::runtime
