#include "verify/model/length_bounds.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "engine/graph/walk.h"
#include "engine/ops/expand.h"

namespace rw::verify {
namespace {

/// Exporters write greater ones for "to the end".
constexpr int64_t kGreatestBound = 1 << 24;

bool has_open_shape(const Value* value) { return value && !value->type.sizes(); }

class BoundFinder {
 public:
  explicit BoundFinder(const InputSampler& sampler)
      : sampler_(sampler), ops_(sampler.model().ops) {}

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

  std::set<LengthBound> bounds;

 private:
  /// The sizes of the axes that a node cuts, pads or picks from.
  static Shape touched_sizes(const Node& node) {
    const auto &from = node.input(0)->type.shape, &to = node.output()->type.shape;
    if (!from || !to || from->empty()) return {Dim::unknown()};
    const int64_t rank = std::ssize(*from);
    if (node.op == "Trilu") return {from->end() - std::min<int64_t>(rank, 2), from->end()};
    if (node.op == "Gather")
      return {(*from)[(node.attributes.get_or<int64_t>("axis", 0) + rank) % rank]};
    Shape touched;
    for (int64_t axis = 0; axis < rank; ++axis) {
      if ((*from)[axis] != (*to)[axis]) touched.push_back((*from)[axis]);
    }
    return touched;
  }

  /// The least input size at which `size` reaches `bound`, if it grows with that size.
  std::optional<int64_t> reaching(Dim size, int64_t bound, bool of_batch) const {
    const auto at = [&](int64_t length) {
      return size.evaluate([&](const std::string& name) {
        return std::optional(is_batch(name) == of_batch ? length : 1);
      });
    };
    if (size.is_opaque()) return of_batch ? std::nullopt : std::optional(bound);
    if (at(kGreatestBound) <= at(1) || at(kGreatestBound) < bound) return std::nullopt;
    const auto lengths = std::views::iota(1, static_cast<int>(kGreatestBound));
    return *std::ranges::partition_point(lengths, [&](int length) { return at(length) < bound; });
  }

  bool is_batch(const std::string& name) const {
    return one_row_.contains(name) && one_row_.at(name) != two_rows_.at(name);
  }

  void note(const Shape& sizes, double number) {
    if (std::abs(number) < 2 || !(std::abs(number) < kGreatestBound)) return;
    for (const Dim size : sizes) {
      for (const bool of_batch : {false, true}) {
        if (const auto length = reaching(size, std::llround(std::abs(number)), of_batch))
          bounds.insert({*length, of_batch});
      }
    }
  }

  static std::vector<double> few_numbers(const Value* value) {
    if (!value) return {};
    if (value->is_constant && is_computable(value->type.dtype) && value->tensor.count() <= 8)
      return value->tensor.numbers();
    std::vector<double> numbers;
    for (const Dim element : value->elements.value_or(Shape())) {
      if (element.is_constant() && value->elements->size() <= 8)
        numbers.push_back(static_cast<double>(element.value()));
    }
    return numbers;
  }

  void examine(const Node& node, bool reads_count) {
    for (const char* window : {"left_window_size", "right_window_size"})
      note({Dim::unknown()}, static_cast<double>(node.attributes.get_or<int64_t>(window, 0)));
    Shape sizes;
    if (node.op.is_any({"Slice", "Pad", "TopK", "Gather", "Trilu"})) {
      sizes = touched_sizes(node);
    } else if (reads_count && (has_trait(node.op, Trait::Compares) ||
                               node.op.is_any({"Mod", "Div", "Add", "Sub", "Cast"}))) {
      // A count is the sizes that it holds, or positions up to its own sizes.
      for (const Value* input : node.inputs()) {
        if (input)
          std::ranges::copy(
              input->elements.value_or(input->type.shape.value_or(Shape{Dim::unknown()})),
              std::back_inserter(sizes));
      }
    }
    std::erase_if(sizes, std::mem_fn(&Dim::is_constant));
    if (sizes.empty()) return;
    if (const DType to = node.output()->type.dtype;
        node.op == "Cast" && to != DType::Bool && dtype_bits(to) <= 16)
      note(sizes, is_float(to) ? 2 / dtype_epsilon(to) : std::ldexp(1, dtype_bits(to)));
    for (const Value* input : node.inputs()) {
      for (const double number : few_numbers(input)) note(sizes, number);
    }
  }

  const InputSampler& sampler_;
  const SizesByName one_row_ = sampler_.sizes({.batch = 1}),
                    two_rows_ = sampler_.sizes({.batch = 2});
  const OpSet& ops_;
  std::set<uint32_t> bodies_;
};

}  // namespace

std::set<LengthBound> find_length_bounds(const InputSampler& sampler) {
  BoundFinder finder(sampler);
  finder.search(sampler.model().graph);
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

}  // namespace rw::verify
