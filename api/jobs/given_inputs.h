// Reads a user's tensors as a model's inputs, though NumPy's defaults named and typed them.

#pragma once

#include <filesystem>

#include "engine/graph/graph.h"

namespace rw::jobs {

/// Names each `arr_N` after the one input that it can be. Throws if it could be several, or none.
void adopt_input_names(const Graph& graph, NamedTensors& inputs);

/// Gives tensors of NumPy's and JSON's default types those of the model's inputs. Floats are
/// rounded; a conversion that loses more throws.
void adopt_input_types(const Graph& graph, NamedTensors& inputs);

/// The tensors in a file, as the inputs of this graph.
NamedTensors load_inputs(const std::filesystem::path& path, const Graph& graph);

}  // namespace rw::jobs
