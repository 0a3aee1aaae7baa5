// Attention, rotary embedding and recurrent layers.

#include "engine/ops/standard/families.h"

namespace rw {
namespace {

/// An input of Attention as [batch, heads, length, head size].
Shape shape_by_head(const Inference& in, size_t slot, std::string_view heads_attribute) {
  const Shape& shape = *in.shape(slot);
  if (shape.size() == 4) return shape;
  const int64_t heads = in.node.attributes.get_or<int64_t>(heads_attribute, 0);
  if (heads < 1) fail("inputs of rank 3 need a positive '{}'", heads_attribute);
  if (shape[2].is_constant() && shape[2].value() % heads != 0) {
    fail("a width of {} cannot form {} heads", shape[2].value(), heads);
  }
  return {shape[0], heads, shape[1], floor_div(shape[2], heads)};
}

Shape shape_after_past(const Inference& in, size_t past_slot, Shape shape) {
  if (!in.has(past_slot)) return shape;
  const Shape past = in.shape(past_slot, 4, 4) ? *in.shape(past_slot) : unknown_shape(4);
  for (const size_t axis : {0, 1, 3}) {
    shape[axis] = same_size(shape[axis], past[axis], "the sizes of the cache and of what it gains");
  }
  shape[2] = past[2] + shape[2];
  return shape;
}

void infer_attention(Inference& in) {
  for (const char* window : {"left_window_size", "right_window_size"}) {
    const int64_t size = in.integer(window);
    if (size < -1) fail("'{}' must be at least -1, not {}", window, size);
  }
  if (!in.shape(0, 3, 4) || !in.shape(1, 3, 4) || !in.shape(2, 3, 4)) return;
  const Shape q = shape_by_head(in, 0, "q_num_heads");
  Shape k = shape_after_past(in, 4, shape_by_head(in, 1, "kv_num_heads"));
  Shape v = shape_after_past(in, 5, shape_by_head(in, 2, "kv_num_heads"));
  for (const Dim batch : {k[0], v[0]}) note_meeting(q[0], batch);
  same_size(q[3], k[3], "the head sizes of queries and keys");
  same_size(k[2], v[2], "the numbers of keys and values");
  if (q[1].is_constant() && k[1].is_constant() && !exact_div(q[1], k[1])) {
    fail("{} query heads cannot share {} key heads", q[1].value(), k[1].value());
  }
  const bool merged = in.shape(0)->size() == 3;
  in.set_shape(merged ? Shape{q[0], q[2], q[1] * v[3]} : Shape{q[0], q[1], q[2], v[3]});
  in.set_shape({q[0], q[1], q[2], k[2]}, 3);
  in.set_shape(std::move(k), 1);
  in.set_shape(std::move(v), 2);
}

void infer_rotary_embedding(Inference& in) {
  if (!in.shape(0, 3, 4)) return;
  const Shape heads = shape_by_head(in, 0, "num_heads");
  // The positions, or else the tables, have a row for each token.
  if (const Shape* rows = in.shape(in.has(3) ? 3 : 1); rows && rows->size() >= 2) {
    note_meeting((*rows)[0], heads[0]);
    note_meeting((*rows)[1], heads[2]);
  }
  in.copy_shape(0);
}

void infer_recurrent(Inference& in) {
  const Shape input = in.shape(0, 3, 3) ? *in.shape(0) : unknown_shape(3);
  const Dim hidden = in.shape(2, 3, 3) ? in.shape(2)->back() : Dim::unknown();
  const Dim directions = in.text("direction") == "bidirectional" ? 2 : 1;
  const bool batch_first = in.integer("layout") != 0;
  in.set_shape(batch_first ? Shape{input[0], input[1], directions, hidden}
                           : Shape{input[0], directions, input[1], hidden});
  for (const size_t state : {1, 2}) {
    in.set_shape(
        batch_first ? Shape{input[0], directions, hidden} : Shape{directions, input[1], hidden},
        state);
  }
}

#define RW_RECURRENT_INPUTS "(X: T=float, W: T, R: T, B?: T, sequence_lens?: i32, initial_h?: T"
#define RW_RECURRENT                                                                            \
  "; hidden_size: int, direction: {forward reverse bidirectional} = forward, layout: int = 0, " \
  "clip: float, activations: strings, activation_alpha: floats, activation_beta: floats"

constexpr StandardOps kAttentionOps[] = {
    {"Attention@23 (Q: T=float, K: T, V: U=float, attn_mask?: number|bool, past_key?: T, "
     "past_value?: U, nonpad_kv_seqlen?: i64; is_causal: int = 0, scale: float = "
     "attention_scale(), "
     "q_num_heads: int = query_heads(), kv_num_heads: int = key_heads(), softcap: float = 0, "
     "softmax_precision: dtype, qk_matmul_output_mode: int = 0, left_window_size: int = -1, "
     "right_window_size: int = -1) "
     "-> Y: T, present_key?: T, present_value?: U, qk_matmul_output?: T",
     infer_attention},
    {"RotaryEmbedding@23 (X: T=f32|f16|bf16, cos_cache: T, sin_cache: T, position_ids?: i64; "
     "interleaved: int = 0, num_heads: int, rotary_embedding_dim: int = 0) -> Y: T",
     infer_rotary_embedding},
    {"RNN@1 " RW_RECURRENT_INPUTS RW_RECURRENT ") -> Y?: T, Y_h?: T", infer_recurrent},
    {"GRU@1 " RW_RECURRENT_INPUTS RW_RECURRENT ", linear_before_reset: int = 0) -> Y?: T, Y_h?: T",
     infer_recurrent},
    {"LSTM@1 " RW_RECURRENT_INPUTS ", initial_c?: T, P?: T" RW_RECURRENT
     ", input_forget: int = 0) -> Y?: T, Y_h?: T, Y_c?: T",
     infer_recurrent},
};

#undef RW_RECURRENT_INPUTS
#undef RW_RECURRENT

}  // namespace

OpFamily attention_family() { return kAttentionOps; }

}  // namespace rw
