#pragma once

// Draws graphs with Graphviz.

#include <filesystem>
#include <span>
#include <string>

#include "engine/graph/graph.h"

namespace rw {

/// Graphviz takes minutes past this many nodes.
constexpr size_t kMaxDrawnNodes = 5000;

/// The graph in Graphviz's language, with subgraphs as clusters. Names from the model stay text.
std::string to_dot(const Graph& graph);
/// Only `nodes`, which are in dataflow order, and the values that cross their boundary.
std::string to_dot(std::span<Node* const> nodes);

/// What Graphviz's `dot` program makes of `dot` in a format such as "svg" or "png".
/// Throws if that is not installed.
std::string render_dot(const std::string& dot, const std::string& format);

/// Writes `.dot`, or through Graphviz `.svg`, `.png` or `.pdf`.
void save_drawing(const Graph& graph, const std::filesystem::path& path);

}  // namespace rw
