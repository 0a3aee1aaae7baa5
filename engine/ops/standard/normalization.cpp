// Norms and softmaxes.

#include <algorithm>

#include "engine/ops/standard/families.h"

namespace rw {
namespace {

void infer_along_axis(Inference& in) {
  if (in.shape(0)) checked_axis(in.integer("axis"), in.shape(0)->size());
  in.copy_shape(0);
}

void infer_trailing_norm(Inference& in) {
  infer_along_axis(in);
  if (!in.shape(0)) return;
  if (in.shape(1)) check_broadcasts_to(*in.shape(1), *in.shape(0), "the scale");
  if (in.shape(2)) check_broadcasts_to(*in.shape(2), *in.shape(0), "the bias");
}

void infer_layer_norm(Inference& in) {
  infer_trailing_norm(in);
  for (size_t result = 1; result < in.node.outputs().size(); ++result) {
    in.set_dtype(static_cast<DType>(in.integer("stash_type")), result);
    if (!in.shape(0)) continue;
    Shape shape = *in.shape(0);
    const auto axis = static_cast<int64_t>(checked_axis(in.integer("axis"), shape.size()));
    std::fill(shape.begin() + axis, shape.end(), 1);
    in.set_shape(std::move(shape), result);
  }
}

/// Every input after the first has one number per channel.
void infer_channel_norm(Inference& in) {
  const Shape* input = in.shape(0, 1);
  in.copy_shape(0);
  for (size_t slot = 1; input && slot < in.node.inputs().size(); ++slot) {
    if (const Shape* parameter = in.shape(slot, 1, 1)) {
      same_size(input->size() > 1 ? (*input)[1] : 1, parameter->front(),
                "the channels and a parameter's size");
    }
  }
}

void infer_batch_norm(Inference& in) {
  infer_channel_norm(in);
  in.copy_shape(3, 1);
  in.copy_shape(4, 2);
}

void infer_group_norm(Inference& in) {
  const int64_t groups = in.integer("num_groups");
  const Shape* input = in.shape(0, 2);
  if (groups < 1 || (input && (*input)[1].is_constant() && (*input)[1].value() % groups != 0)) {
    fail("the channels cannot form {} groups", groups);
  }
  infer_channel_norm(in);
}

constexpr StandardOps kNormalizationOps[] = {
    {"Softmax@1 LogSoftmax@1 Hardmax@1 (input: T=float; axis: int of input = -1) -> output: T",
     infer_along_axis},
    {"LayerNormalization@17 (X: T=float, Scale: T, B?: T; axis: int of input = -1, "
     "epsilon: float = 1e-5, stash_type: dtype = 1) -> Y: T, Mean?: U=f32|bf16, InvStdDev?: U",
     infer_layer_norm},
    {"RMSNormalization@23 (X: float, scale: V=float; axis: int of input = -1, "
     "epsilon: float = 1e-5, stash_type: dtype = 1) -> Y: V",
     infer_trailing_norm},
    {"BatchNormalization@1 (X: T=float, scale: U=float, B: U, input_mean: V=float, input_var: V; "
     "epsilon: float = 1e-5, momentum: float = 0.9, training_mode: int = 0) "
     "-> Y: T, running_mean?: V, running_var?: V",
     infer_batch_norm},
    {"InstanceNormalization@1 (input: T=float, scale: T, B: T; epsilon: float = 1e-5) -> output: T",
     infer_channel_norm},
    {"GroupNormalization@18 (X: T=float, scale: T, bias: T; num_groups: int!, "
     "epsilon: float = 1e-5, stash_type: dtype = 1) -> Y: T",
     infer_group_norm},
    {"LpNormalization@1 (input: T=float; axis: int of input = -1, p: int = 2) -> output: T",
     infer_along_axis},
    {"MeanVarianceNormalization@9 (X: T=float; axes: ints of input = [0 2 3], "
     "epsilon: float = 1e-9) -> Y: T",
     infer_same_shape},
    {"LRN@1 (X: T=float; size: int!, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1) "
     "-> Y: T",
     infer_same_shape},
};

}  // namespace

OpFamily normalization_family() { return kNormalizationOps; }

}  // namespace rw
