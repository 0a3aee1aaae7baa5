// Layers that carry a state of fixed size from one call to the next.

#include "engine/ops/standard/families.h"

namespace rw {
namespace {

Shape shape_of_rank(const Inference& in, size_t slot, size_t rank) {
  return in.shape(slot, rank, rank) ? *in.shape(slot) : unknown_shape(rank);
}

/// The state that comes out is as large as the one that may go in.
void set_state_shape(Inference& in, size_t past_slot, Shape state) {
  const Shape* past = in.shape(past_slot, state.size(), state.size());
  for (size_t axis = 0; past && axis < state.size(); ++axis) {
    state[axis] = same_size(state[axis], (*past)[axis], "the sizes of the past and the new state");
  }
  in.set_shape(std::move(state), 1);
}

void infer_causal_convolution(Inference& in) {
  const Shape input = shape_of_rank(in, 0, 3), weight = shape_of_rank(in, 1, 3);
  const int64_t dilation = in.integer("dilation");
  if (dilation < 1) fail("'dilation' must be at least 1");
  same_size(input[1], weight[0], "the channels of the input and the weights");
  same_size(weight[1], 1, "the weights' second size and 1");
  if (weight[2] == 0) fail("the kernel is empty");
  if (const Shape* bias = in.shape(2, 1, 1)) {
    same_size(bias->front(), input[1], "the bias's size and the channels");
  }
  in.set_shape(input);
  set_state_shape(in, 3, {input[0], input[1], (weight[2] - 1) * dilation});
}

Dim width_of_head(Dim width, int64_t heads) {
  if (width.is_constant() && width.value() % heads != 0) {
    fail("a width of {} cannot form {} heads", width.value(), heads);
  }
  return floor_div(width, heads);
}

void infer_linear_attention(Inference& in) {
  const int64_t query_heads = in.integer("q_num_heads"), key_heads = in.integer("kv_num_heads");
  const int64_t own_heads = in.integer("v_num_heads");
  if (query_heads < 1 || key_heads < 1 || query_heads % key_heads != 0) {
    fail("{} query heads cannot share {} key heads", query_heads, key_heads);
  }
  if (own_heads < 0 ||
      (own_heads > 0 && (query_heads != key_heads || own_heads % key_heads != 0))) {
    fail("{} value heads cannot share {} query and {} key heads", own_heads, query_heads,
         key_heads);
  }
  const int64_t value_heads = own_heads > 0 ? own_heads : key_heads;
  const Shape query = shape_of_rank(in, 0, 3);
  const Dim key_width = same_size(width_of_head(query[2], query_heads),
                                  width_of_head(shape_of_rank(in, 1, 3)[2], key_heads),
                                  "the head sizes of queries and keys");
  const Dim value_width = width_of_head(shape_of_rank(in, 2, 3)[2], value_heads);
  for (const size_t result : {1, 2}) in.set_dtype(in.dtype(in.has(3) ? 3 : 0), result);
  in.set_shape({query[0], query[1], value_width * std::max(query_heads, value_heads)});
  set_state_shape(in, 3, {query[0], value_heads, key_width, value_width});
  in.set_shape({query[0], query[1], value_heads, key_width, value_width}, 2);
}

constexpr StandardOps kRecurrenceOps[] = {
    {"CausalConvWithState@27 (input: T=f32|f16|bf16, weight: T, bias?: T, past_state?: T; "
     "activation: {none silu swish} = none, dilation: int = 1) -> output: T, present_state: T",
     infer_causal_convolution},
    {"LinearAttention@27 (query: T=f32|f16|bf16, key: T, value: T, past_state?: S=f32|f16|bf16, "
     "decay?: T, beta?: T; q_num_heads: int!, kv_num_heads: int!, v_num_heads: int = 0, "
     "update_rule: {linear gated delta gated_delta} = gated_delta, scale: float = 0, "
     "chunk_size: int = 64) -> output: T, present_state: S, states?: S",
     infer_linear_attention},
};

}  // namespace

OpFamily recurrence_family() { return kRecurrenceOps; }

}  // namespace rw
