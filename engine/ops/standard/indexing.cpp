// Gathers, scatters, and ops that pick elements by their values.

#include <cmath>

#include "engine/ops/standard/families.h"

namespace rw {
namespace {

Dim gathered_element(const Inference& in, size_t axis, Position position) {
  const size_t index_rank = in.shape(1)->size();
  const Dim index = element_at(*in.node.input(1), position.subspan(axis, index_rank));
  const int64_t size = (*in.shape(0))[axis].value();
  if (!index.is_constant()) return Dim::unknown({});
  if (index.value() < -size || index.value() >= size) {
    fail("index {} is out of range for size {}", index.value(), size);
  }
  Sizes from;
  for (const int64_t place : position.first(axis)) from.push_back(place);
  from.push_back(index.value() < 0 ? index.value() + size : index.value());
  for (const int64_t place : position.subspan(axis + index_rank)) from.push_back(place);
  return element_at(*in.node.input(0), from);
}

void infer_gather(Inference& in) {
  const Shape *data = in.shape(0, 1), *indices = in.shape(1);
  if (!data || !indices) return;
  const size_t axis = checked_axis(in.integer("axis"), data->size());
  const auto place = data->begin() + static_cast<int64_t>(axis);
  Shape shape;
  shape.reserve(data->size() + indices->size() - 1);
  shape.insert(shape.end(), data->begin(), place);
  shape.insert(shape.end(), indices->begin(), indices->end());
  shape.insert(shape.end(), place + 1, data->end());
  in.set_shape(std::move(shape));
  if (!in.elements(0) || !in.elements(1)) return;
  in.set_elements([&](Position position) { return gathered_element(in, axis, position); });
}

void check_element_indices(const Inference& in) {
  if (const Shape* data = in.shape(0, 1)) {
    checked_axis(in.integer("axis"), data->size());
    in.shape(1, data->size(), data->size());
  }
}

void infer_gather_elements(Inference& in) {
  check_element_indices(in);
  in.copy_shape(1);
}

void infer_scatter_elements(Inference& in) {
  check_element_indices(in);
  if (const Shape* indices = in.shape(1)) in.shape(2, indices->size(), indices->size());
  in.copy_shape(0);
}

/// The shape of what index tuples pick from the first input.
std::optional<Shape> picked_shape(const Inference& in, int64_t batch_dims) {
  const Shape *data = in.shape(0, 1), *indices = in.shape(1, 1);
  if (!data || !indices || !indices->back().is_constant()) return std::nullopt;
  const int64_t depth = indices->back().value();
  if (batch_dims < 0 || batch_dims >= std::ssize(*indices) ||
      depth > std::ssize(*data) - batch_dims) {
    fail("indices of length {} after {} batch axes do not fit the data", depth, batch_dims);
  }
  Shape shape(indices->begin(), indices->end() - 1);
  shape.insert(shape.end(), data->begin() + batch_dims + depth, data->end());
  return shape;
}

void infer_gather_nd(Inference& in) {
  if (auto shape = picked_shape(in, in.integer("batch_dims"))) in.set_shape(std::move(*shape));
}

void infer_scatter_nd(Inference& in) {
  in.copy_shape(0);
  const std::optional<Shape> picked = picked_shape(in, 0);
  const Shape* updates = picked ? in.shape(2, picked->size(), picked->size()) : nullptr;
  for (size_t axis = 0; updates && axis < updates->size(); ++axis) {
    same_size((*updates)[axis], (*picked)[axis], "the sizes of the updates and of their places");
  }
}

Dim one_hot_depth(const Inference& in) {
  if (in.elements(1)) return in.size(1);
  const std::optional<std::vector<double>> depth = in.numbers(1);
  if (!depth || depth->size() != 1 || !(std::abs(depth->front()) < 0x1p62)) return Dim::unknown();
  return static_cast<int64_t>(depth->front());
}

void infer_one_hot(Inference& in) {
  if (!in.shape(0)) return;
  Shape shape = *in.shape(0);
  const size_t axis = checked_axis(in.integer("axis"), shape.size() + 1);
  shape.insert(shape.begin() + static_cast<int64_t>(axis), one_hot_depth(in));
  in.set_shape(std::move(shape));
}

void infer_top_k(Inference& in) {
  if (!in.shape(0, 1)) return;
  Shape shape = *in.shape(0);
  Dim& size = shape[checked_axis(in.integer("axis"), shape.size())];
  const Dim kept = in.size(1);
  if (compare_less_equal(kept, size) == false) fail("'K' is more than the axis holds");
  size = kept;
  in.set_shape(shape, 1);
  in.set_shape(std::move(shape));
}

/// The first input's shape with `count` on its `axis`; without that attribute, it is flattened.
void set_selected_shape(Inference& in, Dim count) {
  const int64_t* axis = in.given<int64_t>("axis");
  if (!axis) return in.set_shape({count});
  if (!in.shape(0)) return;
  Shape shape = *in.shape(0);
  shape[checked_axis(*axis, shape.size())] = count;
  in.set_shape(std::move(shape));
}

void infer_unique(Inference& in) {
  const Dim count = Dim::unknown();
  set_selected_shape(in, count);
  in.set_shape({count}, 1);
  in.set_shape(unknown_shape(1), 2);
  in.set_shape({count}, 3);
}

void infer_non_zero(Inference& in) {
  // Runtimes disagree on a scalar.
  const bool ranked = in.shape(0) && !in.shape(0)->empty();
  in.set_shape({ranked ? std::ssize(*in.shape(0)) : Dim::unknown(), Dim::unknown()});
}

constexpr StandardOps kIndexingOps[] = {
    {"Gather@1 (data: T=any, indices: index; axis: int of input = 0) -> output: T", infer_gather},
    {"GatherElements@11 (data: T=any, indices: index; axis: int of input = 0) -> output: T",
     infer_gather_elements},
    {"GatherND@11 (data: T=any, indices: index; batch_dims: int = 0) -> output: T",
     infer_gather_nd},
    {"ScatterElements@11 (data: T=any, indices: index, updates: T; axis: int of input = 0, "
     "reduction: {none add mul max min mean} = none) -> output: T",
     infer_scatter_elements},
    {"Scatter@9 (data: T=any, indices: index, updates: T; axis: int of input = 0) -> output: T",
     infer_scatter_elements},
    {"ScatterND@11 (data: T=any, indices: index, updates: T; "
     "reduction: {none add mul max min mean} = none) -> output: T",
     infer_scatter_nd},
    {"TensorScatter@24 (past_cache: T=any, update: T, write_indices?: i64; "
     "axis: int of input = -2, mode: {linear circular} = linear) -> present_cache: T",
     infer_same_shape},
    {"OneHot@9 (indices: number, depth: number, values: T=any; axis: int of output = -1) "
     "-> output: T",
     infer_one_hot},
    {"TopK@1 (X: T=number, K: i64; axis: int of input = -1, largest: int = 1, sorted: int = 1) "
     "-> Values: T, Indices: i64",
     infer_top_k},
    {"Compress@9 (input: T=any, condition: bool; axis: int of input) -> output: T",
     [](Inference& in) { set_selected_shape(in, Dim::unknown()); }},
    {"Unique@11 (X: T=any; axis: int of input, sorted: int = 1) "
     "-> Y: T, indices?: i64, inverse_indices?: i64, counts?: i64",
     infer_unique},
    {"NonZero@9 (X: any) -> Y: i64", infer_non_zero},
};

}  // namespace

OpFamily indexing_family() { return kIndexingOps; }

}  // namespace rw
