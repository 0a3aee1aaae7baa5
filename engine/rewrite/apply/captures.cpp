#include "engine/rewrite/apply/captures.h"

#include <algorithm>
#include <unordered_map>

namespace rw::rewrite {

void refresh_captures(const Node& node, Graph& subgraph) {
  std::unordered_map<const Value*, Value*> by_outer;
  for (Value* capture : subgraph.captures()) {
    if (!capture->is_read()) continue;
    const Value* outer = node.captures()[capture->index()];
    if (outer->is_constant) copy_facts(*outer, *capture);
    subgraph.redirect_uses(*capture, *by_outer.try_emplace(outer, capture).first->second);
  }
}

bool release_unread_captures(Graph& graph, Node& node) {
  if (node.captures().empty()) return false;
  std::vector<bool> read(node.captures().size());
  for (const Graph* subgraph : node.subgraphs()) {
    for (const Value* capture : subgraph->captures()) {
      if (capture->is_read()) read[capture->index()] = true;
    }
  }
  // Subgraphs know their captures by number, so a slot stays, and repeats one of the inputs.
  const auto filler = std::ranges::find_if(node.inputs(), std::identity());
  if (filler == node.inputs().end()) return false;
  bool released = false;
  for (size_t index = 0; index < read.size(); ++index) {
    if (read[index] || node.captures()[index] == *filler) continue;
    graph.set_operand(node, node.inputs().size() + index, *filler);
    released = true;
  }
  return released;
}

}  // namespace rw::rewrite
