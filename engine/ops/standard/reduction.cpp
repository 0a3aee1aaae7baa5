// Ops that combine the elements along axes.

#include <numeric>

#include "engine/ops/standard/families.h"

namespace rw {
namespace {

void set_reduced_shape(Inference& in, const Ints& axes) {
  const Shape& input = *in.shape(0);
  std::vector<bool> reduced(input.size(), axes.empty());
  for (const int64_t axis : axes) reduced[checked_axis(axis, input.size())] = true;
  const bool keep = in.integer("keepdims") != 0;
  Shape shape;
  shape.reserve(input.size());
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (!reduced[axis] || keep) shape.push_back(reduced[axis] ? 1 : input[axis]);
  }
  in.set_shape(std::move(shape));
}

void infer_reduce(Inference& in) {
  const std::optional<Ints> axes = in.has(1) ? in.integers(1) : Ints();
  const bool keep = in.integer("keepdims") != 0;
  if (axes && axes->empty() && in.integer("noop_with_empty_axes") != 0) return in.copy_shape(0);
  if (!in.shape(0)) {
    if (axes && axes->empty() && !keep) in.set_shape({});
  } else if (axes) {
    set_reduced_shape(in, *axes);
  } else if (keep) {
    Shape shape = *in.shape(0);
    for (Dim& dim : shape) dim = either(dim, 1);
    in.set_shape(std::move(shape));
  }
}

/// Also tracks the result where all elements go into one.
void infer_total(Inference& in, Dim (*combine)(Dim, Dim)) {
  infer_reduce(in);
  const Elements* items = in.elements(0);
  const std::optional<Shape>& shape = in.node.output()->type.shape;
  if (!items || items->empty() || !shape || product(*shape) != 1) return;
  in.set_elements([&](Position) {
    return std::accumulate(items->begin() + 1, items->end(), items->front(), combine);
  });
}

void infer_arg_extreme(Inference& in) {
  if (in.shape(0)) set_reduced_shape(in, {in.integer("axis")});
}

void infer_cumulative(Inference& in) {
  in.copy_shape(0);
  if (!in.shape(0) || !in.elements(1)) return;
  if (const Dim axis = in.size(1); axis.is_constant()) {
    checked_axis(axis.value(), in.shape(0)->size());
  }
}

void infer_log_cumulative(Inference& in) {
  if (in.shape(0)) checked_axis(in.integer("axis"), in.shape(0)->size());
  in.copy_shape(0);
}

void infer_loss(Inference& in) {
  if (in.text("reduction") == "none") {
    in.copy_shape(1);
  } else {
    in.set_shape({});
  }
  in.copy_shape(0, 1);
}

#define RW_REDUCE_TAIL \
  ", axes?: i64 of input; keepdims: int = 1, noop_with_empty_axes: int = 0) -> reduced: T"

constexpr StandardOps kReductionOps[] = {
    {"ReduceL1@1 ReduceL2@1 ReduceLogSum@1 ReduceLogSumExp@1 ReduceMean@1 ReduceSumSquare@1 "
     "(data: T=wide" RW_REDUCE_TAIL,
     infer_reduce},
    {"ReduceSum@1 (data: T=wide" RW_REDUCE_TAIL,
     [](Inference& in) { infer_total(in, [](Dim a, Dim b) { return a + b; }); }},
    {"ReduceProd@1 (data: T=wide" RW_REDUCE_TAIL,
     [](Inference& in) { infer_total(in, [](Dim a, Dim b) { return a * b; }); }},
    {"ReduceMax@1 (data: T=wide|byte|bool" RW_REDUCE_TAIL,
     [](Inference& in) { infer_total(in, max); }},
    {"ReduceMin@1 (data: T=wide|byte|bool" RW_REDUCE_TAIL,
     [](Inference& in) { infer_total(in, min); }},
    {"ArgMax@1 ArgMin@1 (data: number; axis: int of input = 0, keepdims: int = 1, "
     "select_last_index: int = 0) -> reduced: i64",
     infer_arg_extreme},
    {"CumSum@11 CumProd@26 (x: T=wide, axis: index of input; exclusive: int = 0, reverse: int = 0) "
     "-> y: T",
     infer_cumulative},
    {"LogCumSumExp@29 (X: T=float; axis: int of input = 0) -> Y: T", infer_log_cumulative},
    {"NegativeLogLikelihoodLoss@12 (input: T=float, target: index, weight?: T; ignore_index: int, "
     "reduction: {none sum mean} = mean) -> loss: T",
     infer_loss},
    {"SoftmaxCrossEntropyLoss@12 (scores: T=float, labels: index, weights?: T; ignore_index: int, "
     "reduction: {none sum mean} = mean) -> output: T, log_prob?: T",
     infer_loss},
};

#undef RW_REDUCE_TAIL

}  // namespace

OpFamily reduction_family() { return kReductionOps; }

}  // namespace rw
