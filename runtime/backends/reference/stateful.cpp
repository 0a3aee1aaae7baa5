// Layers that carry a state of fixed size from one call to the next. They compute in f32.

#include <cmath>

#include "runtime/backends/reference/op_table.h"
#include "runtime/interface/op_call.h"

namespace rw::reference {
namespace {

/// The state that input `slot` gives, or zeros.
const float* past_state(OpCall& call, size_t slot, IntSpan sizes) {
  if (!call.has(slot)) return call.scratch_filled(element_count(sizes), 0.F);
  call.require_sizes(slot, sizes);
  return call.read<float>(slot);
}

void causal_conv_with_state(OpCall& call) {
  const TensorView& x = call.input(0, 3);
  const int64_t batch = x.sizes[0], channels = x.sizes[1], length = x.sizes[2];
  const int64_t taps = call.input(1, 3).sizes[2];
  const int64_t dilation = checked_extent(call.int_attribute("dilation", 1), "'dilation'");
  if (taps < 1 || dilation < 1) fail("the kernel's size and 'dilation' must be at least 1");
  call.require_sizes(0, Dims{batch, channels, length});
  call.require_sizes(1, Dims{channels, 1, taps});
  if (call.has(2)) call.require_sizes(2, Dims{channels});
  const bool gated = call.choice("activation", {"none", "silu", "swish"}) != "none";
  const int64_t kept = (taps - 1) * dilation;
  const Dims state_sizes{batch, channels, kept};
  const float *in = call.read<float>(0), *weights = call.read<float>(1);
  const float* bias = call.has(2) ? call.read<float>(2) : nullptr;
  const float* past = past_state(call, 3, state_sizes);
  auto* out = call.write<float>(0, x.dtype, x.sizes);
  auto* present = call.write<float>(1, x.dtype, state_sizes);
  call.parallel(batch * channels, length * taps, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const auto sample = [&](int64_t i) {
        return i < kept ? past[row * kept + i] : in[row * length + i - kept];
      };
      const float* kernel = weights + row % channels * taps;
      for (int64_t t = 0; t < length; ++t) {
        float sum = bias ? bias[row % channels] : 0;
        for (int64_t tap = 0; tap < taps; ++tap) sum += kernel[tap] * sample(t + tap * dilation);
        out[row * length + t] = gated ? sum / (1 + std::exp(-sum)) : sum;
      }
      for (int64_t i = 0; i < kept; ++i) present[row * kept + i] = sample(length + i);
    }
  });
}

/// An input of [batch, tokens, heads * width].
struct PackedHeads {
  const float* data = nullptr;
  int64_t heads = 1, width = 0;

  /// The head that serves number `head` of `count`, for a token counted through the batch.
  const float* of(int64_t token, int64_t head, int64_t count) const {
    return data + (token * heads + head / (count / heads)) * width;
  }
};

PackedHeads packed_heads(OpCall& call, size_t slot, int64_t heads) {
  const int64_t width = call.input(slot, 3).sizes[2] / heads;
  call.require_sizes(slot, Dims(call.input(0, 3).sizes.first(2)).append(Dims{heads * width}));
  return {call.read<float>(slot), heads, width};
}

/// Each value head holds a matrix of [key width, value width], which every token decays and adds
/// to.
class LinearAttention {
 public:
  explicit LinearAttention(OpCall& call) {
    const auto count = [&](std::string_view name) {
      return checked_extent(call.int_attribute(name, 0), name);
    };
    const int64_t queries = count("q_num_heads"), keys = count("kv_num_heads");
    const int64_t values = count("v_num_heads") != 0 ? count("v_num_heads") : keys;
    if (queries < 1 || keys < 1 || values < 1 || queries % keys != 0 || values % keys != 0 ||
        (queries != keys && values != keys)) {
      fail("{} query, {} key and {} value heads do not fit together", queries, keys, values);
    }
    query_ = packed_heads(call, 0, queries);
    key_ = packed_heads(call, 1, keys);
    value_ = packed_heads(call, 2, values);
    if (query_.width != key_.width || key_.width == 0) {
      fail("queries and keys have heads of {} and {}", query_.width, key_.width);
    }
    read_gates(call);
    scale_ = call.float_attribute("scale", 0);
    if (scale_ == 0) scale_ = 1 / std::sqrt(static_cast<float>(key_.width));
  }

  void run(OpCall& call) const {
    const TensorView& x = call.input(0);
    const int64_t batch = x.sizes[0], tokens = x.sizes[1], heads = value_.heads;
    const int64_t width = value_.width, cells = key_.width * width;
    const int64_t readers = std::max(query_.heads, heads), per_state = readers / heads;
    const DType state_type = call.input(call.has(3) ? 3 : 0).dtype;
    const Dims state_sizes{batch, heads, key_.width, width};
    const float* past = past_state(call, 3, state_sizes);
    auto* out = call.write<float>(0, x.dtype, Dims{batch, tokens, readers * width});
    auto* states = call.write<float>(1, state_type, state_sizes);
    float* history =
        call.output_count() > 2
            ? call.write<float>(2, state_type, Dims{batch, tokens, heads, key_.width, width})
            : nullptr;
    auto* updates = call.scratch<float>(Dims{batch, heads, width});
    std::copy_n(past, element_count(state_sizes), states);
    call.parallel(batch * heads, 4 * tokens * cells, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t head = i % heads, first = i / heads * tokens;
        float* state = states + i * cells;
        for (int64_t token = first; token < first + tokens; ++token) {
          advance(state, token, head, updates + i * width);
          for (int64_t reader = head * per_state; reader < (head + 1) * per_state; ++reader) {
            recall(state, query_.of(token, reader, readers), scale_,
                   out + (token * readers + reader) * width);
          }
          if (history) std::copy_n(state, cells, history + (token * heads + head) * cells);
        }
      }
    });
  }

 private:
  void read_gates(OpCall& call) {
    const std::string_view rule =
        call.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
    const bool gated = rule.starts_with("gated"), delta = rule.ends_with("delta");
    if (call.has(4) != gated || call.has(5) != delta) {
      fail("the rule \"{}\" takes {} decay and {} beta", rule, gated ? "a" : "no",
           delta ? "a" : "no");
    }
    if (gated) decay_ = packed_heads(call, 4, value_.heads);
    if (gated && decay_.width != 1 && decay_.width != key_.width) {
      fail("the decay needs 1 or {} numbers for each head, found {}", key_.width, decay_.width);
    }
    if (delta) beta_ = packed_heads(call, 5, call.input(5, 3).sizes[2] == 1 ? 1 : value_.heads);
    if (delta && beta_.width != 1) fail("beta needs one number for each head, or one for all");
  }

  /// `out = scale * vector^T state`.
  void recall(const float* state, const float* vector, float scale, float* out) const {
    std::fill_n(out, value_.width, 0.F);
    for (int64_t row = 0; row < key_.width; ++row, state += value_.width) {
      for (int64_t i = 0; i < value_.width; ++i) out[i] += vector[row] * state[i];
    }
    for (int64_t i = 0; i < value_.width; ++i) out[i] *= scale;
  }

  /// `update` is room for one value.
  void advance(float* state, int64_t token, int64_t head, float* update) const {
    const int64_t heads = value_.heads, width = value_.width;
    const float *key = key_.of(token, head, heads), *value = value_.of(token, head, heads);
    for (int64_t row = 0; decay_.width > 0 && row < key_.width; ++row) {
      const float kept = std::exp(decay_.of(token, head, heads)[row % decay_.width]);
      for (int64_t i = 0; i < width; ++i) state[row * width + i] *= kept;
    }
    if (beta_.width > 0) {
      const float beta = *beta_.of(token, head, heads);
      recall(state, key, 1, update);
      for (int64_t i = 0; i < width; ++i) update[i] = beta * (value[i] - update[i]);
      value = update;
    }
    for (int64_t row = 0; row < key_.width; ++row) {
      for (int64_t i = 0; i < width; ++i) state[row * width + i] += key[row] * value[i];
    }
  }

  /// An absent gate has no width.
  PackedHeads query_, key_, value_, decay_, beta_;
  float scale_;
};

}  // namespace

OpEntries stateful_ops() {
  return {{"CausalConvWithState", causal_conv_with_state},
          {"LinearAttention", [](OpCall& call) { LinearAttention(call).run(call); }}};
}

}  // namespace rw::reference
