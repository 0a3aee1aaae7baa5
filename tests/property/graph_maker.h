#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "engine/ops/model.h"

namespace rw {

/// Seeded choices, and the means to add nodes to a model that runs at any of its input sizes.
class GraphMaker {
 public:
  explicit GraphMaker(uint64_t seed);

  Model model;

  /// From `low` to `high`, both included.
  int64_t between(int64_t low, int64_t high);
  bool one_in(int64_t times) { return between(1, times) == 1; }
  template <class T>
  T one_of(const std::vector<T>& choices) {
    return choices[between(0, std::ssize(choices) - 1)];
  }
  /// An axis counted from the front or from the back.
  int64_t spelled_axis(int64_t axis, int64_t rank) { return one_in(2) ? axis : axis - rank; }
  /// Now and then a little off, so that a pattern is nearly met.
  double nearly(double number) { return one_in(12) ? number * 1.25 : number; }

  Value* input(Shape shape, DType dtype = DType::F32);
  Value* weights(const Sizes& sizes, double low = -0.6, double high = 0.6);
  Value* number(double number, DType dtype = DType::F32);
  Value* list(const Ints& items);
  /// Computes the dims, which are constants or sizes of `source`, as an exporter would.
  Value* list_of_sizes(const Shape& dims, Value* source);
  Value* size_of(Value* x, int64_t axis);

  Node* node(OpName op, const std::vector<Value*>& inputs, Attributes attributes, size_t results);
  Value* operator()(OpName op, const std::vector<Value*>& inputs, Attributes attributes = {});
  /// A commutative op, in either order.
  Value* any_order(OpName op, Value* a, Value* b);
  /// An earlier f32 result or input of this shape; `x` itself if there is no other.
  Value* like(Value* x);

 private:
  std::mt19937_64 random_;
};

/// Adds nodes that read `x`, which is f32, and gives their f32 result. Null if `x` does not suit.
using Move = Value* (*)(GraphMaker&, Value* x);

/// These only rearrange elements, and take empty tensors.
const std::vector<Move>& layout_moves();
/// The spellings that the shipped rules look for. They need a filled tensor of rank 1 or more.
const std::vector<Move>& layer_moves();

/// A valid model with symbolic input dims, in which one move in `layout_share` or more is a layout
/// move. Some inner values are outputs too.
Model random_model(uint64_t seed, int64_t layout_share);
/// Small random sizes within the bounds of the inputs' dims, and random contents.
NamedTensors random_inputs(const Model& model, uint64_t seed);
/// The same with many empty and size-one dims, and now and then two sizes for one name. The model
/// may not run on these.
NamedTensors edge_inputs(const Model& model, uint64_t seed);

inline const Shape& shape_of(const Value* x) { return *x->type.shape; }
bool is_filled(const Value* x);
/// The size of the last axis, or 0 if that is symbolic.
int64_t width_of(const Value* x);

}  // namespace rw
