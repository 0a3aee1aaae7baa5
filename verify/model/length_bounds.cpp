#include "verify/model/length_bounds.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "engine/graph/walk.h"
#include "engine/ops/expand.h"
#include "engine/ops/input_dims.h"

namespace rw {
namespace {

/// Every check passes the lesser ones, and exporters write greater ones for "to the end".
constexpr double kLeastBound = 32, kGreatestBound = 1 << 24;

bool has_open_shape(const Value* value) { return value && !value->type.sizes(); }

class BoundFinder {
 public:
  explicit BoundFinder(const OpSet& ops) : ops_(ops) {}

  void search(const Graph& graph) {
    // By value id: whether it holds sizes or positions.
    std::vector<bool> counts(graph.value_id_limit());
    const auto is_count = [&](const Value* value) {
      return value &&
             (counts[value->id()] ||
              (value->elements && !std::ranges::all_of(*value->elements, &Dim::is_constant)));
    };
    for (const Node* node : graph.sorted_nodes()) {
      for (const Graph* subgraph : node->subgraphs()) search(*subgraph);
      if (ops_.has_own_body(*node) && bodies_.insert(node->op.index()).second)
        search(expand_node(ops_, *node));
      const bool reads_count = std::ranges::any_of(node->inputs(), is_count);
      if (reads_count || std::ranges::any_of(node->inputs(), has_open_shape))
        examine(*node, reads_count);
      const bool reads_data = std::ranges::any_of(node->inputs(), [&](const Value* input) {
        return input && !input->is_constant && !input->elements && !is_count(input);
      });
      for (const Value* result : node->outputs())
        counts[result->id()] = (reads_count && !reads_data) || node->op.is_any({"Shape", "CumSum"});
    }
  }

  std::map<int64_t, std::map<std::string, Dim>> bounds;

 private:
  /// The sizes of the axes that a node cuts, pads or picks from.
  static Shape touched_sizes(const Node& node) {
    const auto &from = node.input(0)->type.shape, &to = node.output()->type.shape;
    if (!from || !to || from->empty()) return {Dim::unknown()};
    const int64_t rank = std::ssize(*from);
    if (node.op == "Gather")
      return {(*from)[(node.attributes.get_or<int64_t>("axis", 0) + rank) % rank]};
    Shape touched;
    for (int64_t axis = 0; axis < rank; ++axis) {
      if ((*from)[axis] != (*to)[axis]) touched.push_back((*from)[axis]);
    }
    return touched;
  }

  void examine(const Node& node, bool reads_count) {
    std::map<std::string, Dim> symbols;
    const auto note = [&](double number) {
      if (std::abs(number) > kLeastBound && std::abs(number) < kGreatestBound)
        bounds[std::llround(std::abs(number))].insert(symbols.begin(), symbols.end());
    };
    for (const char* window : {"left_window_size", "right_window_size"})
      note(static_cast<double>(node.attributes.get_or<int64_t>(window, 0)));
    if (node.op.is_any({"Slice", "Pad", "TopK", "Gather"})) {
      Value touched;
      touched.type.shape = touched_sizes(node);
      if (touched.type.sizes()) return;
      collect_symbols(touched, symbols);
    } else if (reads_count &&
               node.op.is_any({"Min", "Max", "Clip", "Equal", "Less", "LessOrEqual", "Greater",
                               "GreaterOrEqual", "Mod", "Div", "Add", "Sub"})) {
      for (const Value* input : node.inputs()) {
        if (input) collect_symbols(*input, symbols);
      }
    } else if (node.op != "Trilu") {
      return;
    }
    for (const Value* input : node.inputs()) {
      if (input && input->is_constant && is_computable(input->type.dtype) &&
          input->tensor.count() <= 8)
        std::ranges::for_each(input->tensor.numbers(), note);
    }
  }

  const OpSet& ops_;
  std::set<uint32_t> bodies_;
};

}  // namespace

std::map<int64_t, std::map<std::string, Dim>> find_length_bounds(const Model& model) {
  BoundFinder finder(model.ops);
  finder.search(model.graph);
  return finder.bounds;
}

double estimate_work(const Graph& graph, const SizesByName& sizes) {
  int64_t longest = 1;
  for (const auto& [name, size] : sizes) longest = std::max(longest, size);
  const auto extent = [&](const Value* value, int from, int to) {
    double product = 1;
    for (int axis = std::max(from, 0); axis < to; ++axis)
      product *= static_cast<double>(size_in(sizes, (*value->type.shape)[axis]).value_or(longest));
    return product;
  };
  double work = 0;
  for (const Value* input : graph.inputs()) work += 16 * extent(input, 0, input->type.rank());
  for_each_node(graph, [&](const Node& node) {
    const int rank = node.input(0) ? node.input(0)->type.rank() : 0;
    double depth = 0;
    if (node.op.is_any({"MatMul", "Gemm", "MatMulInteger", "rw.Linear"}))
      depth = extent(node.input(0), rank - 1, rank);
    if (node.op.is_any({"Conv", "ConvInteger"}))
      depth = extent(node.input(1), 1, node.input(1)->type.rank());
    if (node.op.is_any({"Attention", "rw.Attention"})) depth = 4 * static_cast<double>(longest);
    // Large results count more, to keep memory within bounds.
    const double count = extent(node.output(), 0, node.output()->type.rank());
    work += count * (count > 1 << 27 ? 32 : 1 + depth / 64);
  });
  return work;
}

}  // namespace rw
