#pragma once

// `rw.Attention` and `rw.Rotary`; rules/ops/attention.rw says what each part means.

#include "runtime/calls/call.h"

namespace rw::calls {

/// Every input has rank 1 or more.
struct Rotary {
  size_t x, cos, sin;
  bool interleaved;

  static std::optional<Rotary> decode(const NodeInfo& node);
};

/// The inputs have the ranks that the op allows, `keep` is boolean, and `kv_heads` divides `heads`.
struct Attention {
  size_t q, k, v, bias, keep, mask, cos, sin, past_k, past_v;
  int heads, kv_heads;
  float scale, fill;
  bool causal, replace, zero_nan, interleaved;
  /// What the op has gained. A kernel sees them only if it lists them as its `additions`.
  float softcap;
  /// The two sides of `window`.
  int64_t behind, ahead;
  bool upcast;

  static std::optional<Attention> decode(const NodeInfo& node);
};

/// GroupQueryAttention, as rules/foreign/attention.rw has it, in the forms that the tiled kernel
/// takes.
struct GroupedAttention {
  size_t q, k, v, past_k, past_v, last_places, total, cos, sin;
  int64_t heads, kv_heads;
  /// 0 for one over the root of the head size.
  float scale;
  bool interleaved;
  float softcap;
  /// How many keys before its own a query sees; all if negative.
  int64_t behind;

  static std::optional<GroupedAttention> decode(const NodeInfo& node);
};

}  // namespace rw::calls
