#include "tests/property/graph_maker.h"

#include <algorithm>
#include <map>

#include "engine/ops/infer.h"
#include "engine/ops/input_dims.h"

namespace rw {
namespace {

constexpr int64_t kLargestSize = 5;

/// Small enough to build on, and with sizes that moves can reason about.
bool is_workable(const Value* x) {
  constexpr int64_t kMostElements = 4000;
  if (!x || !x->type.shape || x->type.rank() > 5) return false;
  const auto largest = [](const std::string&) { return std::optional(kLargestSize); };
  const Dim count = product(shape_of(x));
  return !count.is_opaque() && count.evaluate(largest) <= kMostElements;
}

Shape random_input_shape(GraphMaker& g) {
  const Dim batch = g.one_in(4) ? Dim(g.between(1, 2)) : Dim::symbol("batch");
  const Dim seq = g.one_in(4) ? Dim(g.between(1, 4)) : Dim::symbol("seq");
  const Dim width = g.one_of<Dim>({4, 8, 8, 12, 16});
  return g.one_of<Shape>({{batch, seq, width},
                          {batch, seq, width},
                          {batch, seq, width},
                          {seq, width},
                          {batch, 4, seq, 6},
                          {batch, 1, Dim::symbol("rows"), seq}});
}

Tensor random_contents(GraphMaker& g, DType dtype, const Sizes& sizes) {
  // Integers serve as masks and as rows of a table.
  const bool whole = !is_float(dtype);
  std::vector<double> numbers = g.weights(sizes, whole ? 0.5 : -2, 1.99)->tensor.numbers();
  for (double& number : numbers) number = whole ? static_cast<int>(number) : number;
  return Tensor::from_numbers(dtype, sizes, numbers);
}

void mark_outputs(GraphMaker& g) {
  Graph& graph = g.model.graph;
  for (const Node* node : graph.sorted_nodes()) {
    for (Value* result : node->outputs()) {
      result->name = "v" + std::to_string(result->id());
      if (!result->is_read() || g.one_in(40)) graph.add_output(result);
    }
  }
}

}  // namespace

GraphMaker::GraphMaker(uint64_t seed) : model{.ops = standard_ops()}, random_(seed) {}

int64_t GraphMaker::between(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(random_() % (high - low + 1));
}

Value* GraphMaker::input(Shape shape, DType dtype) {
  const std::string name = "x" + std::to_string(model.graph.inputs().size());
  return model.graph.add_input(name, {dtype, std::move(shape)});
}

Value* GraphMaker::weights(const Sizes& sizes, double low, double high) {
  std::vector<double> numbers(element_count(sizes));
  for (double& number : numbers) {
    number = low + (high - low) * static_cast<double>(between(0, 999)) / 999;
  }
  return model.graph.add_constant(Tensor::from_numbers(DType::F32, sizes, numbers));
}

Value* GraphMaker::number(double number, DType dtype) {
  return model.graph.add_constant(Tensor::scalar(dtype, number));
}

Value* GraphMaker::list(const Ints& items) { return model.graph.add_constant(Tensor::list(items)); }

Value* GraphMaker::size_of(Value* x, int64_t axis) {
  GraphMaker& g = *this;
  if (one_in(2)) return g("Shape", {x}, {{"start", axis}, {"end", axis + 1}});
  Value* index = number(static_cast<double>(spelled_axis(axis, x->type.rank())), DType::I64);
  return g("Unsqueeze", {g("Gather", {g("Shape", {x}), index}), list({0})});
}

Value* GraphMaker::list_of_sizes(const Shape& dims, Value* source) {
  if (const std::optional<Sizes> sizes = Type{DType::I64, dims}.sizes()) return list(*sizes);
  std::vector<Value*> parts;
  for (const Dim dim : dims) {
    const int64_t axis = std::ranges::find(shape_of(source), dim) - shape_of(source).begin();
    parts.push_back(dim.is_constant() ? list({dim.value()}) : size_of(source, axis));
  }
  return (*this)("Concat", parts, {{"axis", 0}});
}

Node* GraphMaker::node(OpName op, const std::vector<Value*>& inputs, Attributes attributes,
                       size_t results) {
  Node* added = model.graph.add_node(op, inputs, std::move(attributes), results);
  infer_node(model.ops, *added);
  return added;
}

Value* GraphMaker::operator()(OpName op, const std::vector<Value*>& inputs, Attributes attributes) {
  return node(op, inputs, std::move(attributes), 1)->output();
}

Value* GraphMaker::any_order(OpName op, Value* a, Value* b) {
  return (*this)(op, one_in(2) ? std::vector{a, b} : std::vector{b, a});
}

Value* GraphMaker::like(Value* x) {
  std::vector<Value*> duplicates;
  for (uint32_t id = 0; id < model.graph.value_id_limit(); ++id) {
    Value& value = model.graph.value_at(id);
    if (&value != x && !value.is_constant && value.type == x->type) duplicates.push_back(&value);
  }
  return duplicates.empty() ? x : one_of(duplicates);
}

bool is_filled(const Value* x) {
  return std::ranges::all_of(shape_of(x), [](Dim dim) { return provably_less_equal(1, dim); });
}

int64_t width_of(const Value* x) {
  return x->type.rank() > 0 && shape_of(x).back().is_constant() ? shape_of(x).back().value() : 0;
}

Model random_model(uint64_t seed, int64_t layout_share) {
  GraphMaker g(seed);
  std::vector<Value*> pool{g.input(random_input_shape(g))};
  pool.push_back(g.input(shape_of(pool[0])));
  for (int64_t moves = g.between(3, 9); moves > 0;) {
    Value* x = g.one_in(4) ? g.one_of(pool) : pool.back();
    const bool layout = g.one_in(layout_share) || !is_filled(x) || x->type.rank() == 0;
    Value* y = g.one_of(layout ? layout_moves() : layer_moves())(g, x);
    if (y) --moves;
    if (is_workable(y)) pool.push_back(y);
  }
  mark_outputs(g);
  return std::move(g.model);
}

NamedTensors random_inputs(const Model& model, uint64_t seed) {
  GraphMaker g(seed);
  std::map<std::string, int64_t> chosen;
  NamedTensors inputs;
  for (const Value* input : model.graph.inputs()) {
    Sizes sizes;
    for (const Dim dim : *declared_type(*input).shape) {
      const auto [low, high] = shape_of(input)[sizes.size()].bounds();
      // The moves took every size but the cache's to be filled, even if it is only concatenated.
      const int64_t least = to_string(dim) == "past" ? low : std::max<int64_t>(low, 1);
      const int64_t size = g.between(least, std::clamp(kLargestSize, least, high));
      sizes.push_back(chosen.try_emplace(to_string(dim), size).first->second);
    }
    inputs.push_back({input->name, random_contents(g, input->type.dtype, sizes)});
  }
  return inputs;
}

NamedTensors edge_inputs(const Model& model, uint64_t seed) {
  GraphMaker g(seed);
  std::map<std::string, int64_t> chosen;
  NamedTensors inputs;
  for (const Value* input : model.graph.inputs()) {
    Sizes sizes;
    for (const Dim dim : *declared_type(*input).shape) {
      const int64_t size = dim.is_constant() ? dim.value() : g.one_of<int64_t>({0, 1, 1, 3});
      const int64_t usual = chosen.try_emplace(to_string(dim), size).first->second;
      sizes.push_back(g.one_in(6) ? size : usual);
    }
    inputs.push_back({input->name, random_contents(g, input->type.dtype, sizes)});
  }
  return inputs;
}

}  // namespace rw
