#include "runtime/calls/attention.h"

#include <algorithm>
#include <cmath>

namespace rw::calls {

namespace {

bool has_attention_ranks(const NodeInfo& node, const Attention& a) {
  const auto rank = [&](size_t slot) { return node.input(slot).rank(); };
  const auto is_heads = [&](size_t slot) { return rank(slot) == 3 || rank(slot) == 4; };
  return (node.input(a.k) ? is_heads(a.q) && is_heads(a.k) && is_heads(a.v) : rank(a.q) == 3) &&
         (node.input(a.past_k) ? rank(a.past_k) == 4 && rank(a.past_v) == 4
                               : !node.input(a.past_v)) &&
         (!node.input(a.cos) || (rank(a.cos) > 0 && rank(a.sin) > 0));
}

}  // namespace

std::optional<Rotary> Rotary::decode(const NodeInfo& node) {
  const Rotary call{node.slot_of("x"), node.slot_of("cos"), node.slot_of("sin"),
                    is_set(node, "interleaved")};
  for (const size_t slot : {call.x, call.cos, call.sin}) {
    if (node.input(slot).rank() == 0) return std::nullopt;
  }
  return call;
}

std::optional<Attention> Attention::decode(const NodeInfo& node) {
  const int64_t heads = node.integer("heads").value_or(0),
                kv_heads = node.integer("kv_heads").value_or(0);
  if (heads < 1 || heads > INT32_MAX || kv_heads < 1 || heads % kv_heads != 0) return std::nullopt;
  const std::vector<int64_t> window = node.integers("window").value_or(std::vector<int64_t>{});
  if (window.size() != 2 || std::max(window[0], window[1]) > INT32_MAX) return std::nullopt;
  const Attention call{.q = node.slot_of("q"),
                       .k = node.slot_of("k"),
                       .v = node.slot_of("v"),
                       .bias = node.slot_of("bias"),
                       .keep = node.slot_of("keep"),
                       .mask = node.slot_of("mask"),
                       .cos = node.slot_of("cos"),
                       .sin = node.slot_of("sin"),
                       .past_k = node.slot_of("past_k"),
                       .past_v = node.slot_of("past_v"),
                       .heads = static_cast<int>(heads),
                       .kv_heads = static_cast<int>(kv_heads),
                       .scale = float_of(node, "scale", 1),
                       .fill = float_of(node, "fill", -INFINITY),
                       .causal = is_set(node, "causal"),
                       .replace = is_set(node, "replace"),
                       .zero_nan = is_set(node, "zero_nan"),
                       .interleaved = is_set(node, "interleaved"),
                       .softcap = std::abs(float_of(node, "softcap")),
                       .behind = window[0],
                       .ahead = window[1],
                       .upcast = is_set(node, "upcast")};
  const ValueFacts& keep = node.input(call.keep);
  const bool fits = has_attention_ranks(node, call) && (!keep || keep.dtype == DType::Bool);
  return fits ? std::optional(call) : std::nullopt;
}

std::optional<GroupedAttention> GroupedAttention::decode(const NodeInfo& node) {
  const bool rotates = is_set(node, "do_rotary");
  const GroupedAttention call{
      .q = node.slot_of("query"),
      .k = node.slot_of("key"),
      .v = node.slot_of("value"),
      .past_k = node.slot_of("past_key"),
      .past_v = node.slot_of("past_value"),
      .last_places = node.slot_of("seqlens_k"),
      .total = node.slot_of("total_sequence_length"),
      .cos = rotates ? node.slot_of("cos_cache") : kNoOperand,
      .sin = rotates ? node.slot_of("sin_cache") : kNoOperand,
      .heads = node.integer("num_heads").value_or(0),
      .kv_heads = node.integer("kv_num_heads").value_or(0),
      .scale = float_of(node, "scale"),
      .interleaved = is_set(node, "rotary_interleaved"),
      .softcap = std::abs(float_of(node, "softcap")),
      .behind =
          std::clamp<int64_t>(node.integer("local_window_size").value_or(0), 0, INT32_MAX) - 1};
  const bool is_plain =
      !node.input(node.slot_of("position_ids")) && !node.input(node.slot_of("attention_bias")) &&
      !node.input(node.slot_of("head_sink")) && node.integer("smooth_softmax") != 1;
  const bool has_integers = node.input(call.last_places).dtype == DType::I32 &&
                            node.input(call.total).dtype == DType::I32;
  const bool fits = is_plain && has_integers && call.kv_heads > 0 && call.heads > 0 &&
                    call.heads % call.kv_heads == 0 && node.input(call.q).rank() == 3 &&
                    (!rotates || node.input(call.cos).rank() == 2);
  return fits ? std::optional(call) : std::nullopt;
}

}  // namespace rw::calls
