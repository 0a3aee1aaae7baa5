// ONNX's own Attention and RotaryEmbedding.

#include <cmath>
#include <limits>
#include <optional>

#include "runtime/backends/reference/op_table.h"
#include "runtime/backends/reference/product.h"
#include "runtime/backends/reference/softmax.h"
#include "runtime/interface/strided.h"

namespace rw::reference {
namespace {

/// `[B, H, S, D]` or `[B, S, H * D]`, addressed as the first.
struct Heads {
  Heads(IntSpan shape, int64_t heads_if_merged) {
    if (shape.size() == 4) {
      sizes = shape;
      strides = dense_strides(shape);
    } else if (shape.size() == 3 && heads_if_merged > 0 && shape[2] % heads_if_merged == 0) {
      const int64_t width = shape[2] / heads_if_merged;
      sizes = {shape[0], heads_if_merged, shape[1], width};
      strides = {shape[1] * shape[2], width, shape[2], 1};
    } else {
      fail("cannot split shape {} into {} heads", to_string(shape), heads_if_merged);
    }
  }
  int64_t at(int64_t batch, int64_t head, int64_t step = 0) const {
    return batch * strides[0] + head * strides[1] + step * strides[2];
  }

  Dims sizes, strides;
};

/// The keys (input 1) or the values (input 2) after their past, as `[B, H, T, D]`. They are also
/// the result of that number.
template <class T>
const T* append_to_past(OpCall& call, size_t slot, Dims& sizes) {
  const Heads fresh(call.input(slot).sizes, call.int_attribute("kv_num_heads", 0));
  const size_t past_slot = slot + 3;
  Dims past = fresh.sizes;
  past[2] = call.has(past_slot) ? call.input(past_slot, 4).sizes[2] : 0;
  sizes = fresh.sizes;
  sizes[2] += past[2];
  T* joined = call.write<T>(slot, call.input(slot).dtype, sizes);
  const Dims strides = dense_strides(sizes);
  if (call.has(past_slot)) {
    call.require_sizes(past_slot, past);
    copy_strided(call, sizeof(T), past, call.read<T>(past_slot), dense_strides(past), joined,
                 strides);
  }
  if (element_count(sizes) == 0) return joined;
  copy_strided(call, sizeof(T), fresh.sizes, call.read<T>(slot), fresh.strides,
               joined + past[2] * sizes[3], strides);
  return joined;
}

/// The keys that `is_causal`, the windows and `nonpad_kv_seqlen` leave to each query.
class VisibleKeys {
 public:
  struct Range {
    int64_t begin, end;
  };

  /// `sizes` are the scores': `[B, H, S, T]`.
  VisibleKeys(OpCall& call, IntSpan sizes)
      : queries_(sizes[2]),
        keys_(sizes[3]),
        left_(window(call, "left_window_size")),
        right_(call.flag("is_causal") ? 0 : window(call, "right_window_size")) {
    if (call.has(4)) past_ = call.input(4).sizes[2];
    if (call.has(6)) call.require_sizes(6, sizes.first(1));
    lengths_ = call.integers(6);
  }

  Range of(int64_t batch, int64_t query) const {
    const int64_t length =
        lengths_.empty() ? keys_ : std::clamp<int64_t>(lengths_[batch], 0, kLongestLength);
    // The queries follow the past, or are the last of a static cache's valid keys.
    const int64_t position = query + past_.value_or(lengths_.empty() ? 0 : length - queries_);
    return {position - left_, std::min(length, position + right_ + 1)};
  }

 private:
  /// Far beyond any tensor, and small enough to be added.
  static constexpr int64_t kLongestLength = int64_t{1} << 60, kUnbounded = 2 * kLongestLength;

  static int64_t window(const OpCall& call, std::string_view name) {
    const int64_t size = call.int_attribute(name, -1);
    if (size < -1) fail("'{}' must be at least -1, not {}", name, size);
    return size == -1 ? kUnbounded : std::min(size, kUnbounded);
  }

  int64_t queries_, keys_, left_, right_;
  std::optional<int64_t> past_;
  IntSpan lengths_;
};

/// Turns a row of scaled products into a row of weights.
template <class T>
class ScoreRows {
 public:
  /// `sizes` are the scores': `[B, H, S, T]`.
  ScoreRows(OpCall& call, IntSpan sizes)
      : keys_(sizes[3]),
        visible_(call, sizes),
        cap_(call.float_attribute("softcap", 0)),
        shown_stage_(call.int_attribute("qk_matmul_output_mode", 0)),
        dtype_(call.input(0).dtype),
        mask_width_(keys_) {
    if (!call.has(3)) return;
    const TensorView& mask = call.input(3, 1);
    mask_ = call.read<T>(3);
    mask_is_bool_ = mask.dtype == DType::Bool;
    if (!mask_is_bool_ && dtype_ != kWideDType<T>) narrow_row_ = call.scratch<T>(keys_);
    // A mask that is too short hides the keys beyond it.
    Dims covered(sizes);
    covered[3] = mask_width_ = std::min(mask.size(-1), keys_);
    mask_strides_ = broadcast_strides(mask.sizes, covered);
  }

  /// `shown`, if not null, receives the row as it is at the stage that the node asks for.
  void weigh(T* row, int64_t batch, int64_t head, int64_t query, T* shown) const {
    const auto show = [&](int64_t stage) {
      if (shown && stage == shown_stage_) std::copy_n(row, keys_, shown);
    };
    show(0);
    for (int64_t key = 0; key < keys_ && cap_ > 0; ++key) {
      row[key] = cap_ * std::tanh(row[key] / cap_);
    }
    show(1);
    const bool sees_a_key = add_bias(row, batch, head, query);
    show(2);
    if (sees_a_key) {
      softmax_lane(row, row, keys_, 1, false);
    } else {
      std::fill_n(row, keys_, T{0});
    }
    show(3);
  }

 private:
  /// Adds the mask, and -inf for each hidden key. False if all that it added was -inf.
  bool add_bias(T* row, int64_t batch, int64_t head, int64_t query) const {
    constexpr T kHidden = -std::numeric_limits<T>::infinity();
    const auto [begin, end] = visible_.of(batch, query);
    const T* mask = mask_ ? mask_ + offset_of(Dims{batch, head, query}, mask_strides_) : nullptr;
    bool sees_a_key = false;
    for (int64_t key = 0; key < keys_; ++key) {
      T bias = key >= begin && key < std::min(end, mask_width_) ? 0 : kHidden;
      if (mask && key < mask_width_) {
        const T entry = mask[key * mask_strides_[3]];
        bias += !mask_is_bool_ ? entry : entry != 0 ? 0 : kHidden;
      }
      row[key] += bias;
      sees_a_key |= bias != kHidden;
    }
    // The sum has the inputs' type, in which a large fill swallows the scores.
    if (narrow_row_) {
      convert(kWideDType<T>, row, dtype_, narrow_row_, keys_);
      convert(dtype_, narrow_row_, kWideDType<T>, row, keys_);
    }
    return sees_a_key;
  }

  int64_t keys_;
  VisibleKeys visible_;
  T cap_;
  int64_t shown_stage_;
  DType dtype_;
  int64_t mask_width_;
  const T* mask_ = nullptr;
  bool mask_is_bool_ = false;
  Dims mask_strides_;
  void* narrow_row_ = nullptr;
};

template <class T>
void attend(OpCall& call) {
  const TensorView& query = call.input(0);
  const Heads q(query.sizes, call.int_attribute("q_num_heads", 0));
  Dims k, v;
  const T* keys = append_to_past<T>(call, 1, k);
  const T* values = append_to_past<T>(call, 2, v);
  const int64_t batch = q.sizes[0], heads = q.sizes[1], queries = q.sizes[2], depth = q.sizes[3];
  if (k[0] != batch || k[1] == 0 || heads % k[1] != 0 || k[3] != depth ||
      !std::equal(k.begin(), k.begin() + 3, v.begin())) {
    fail("queries {}, keys {} and values {} do not fit", to_string(q.sizes), to_string(k),
         to_string(v));
  }
  const int64_t length = k[2], width = v[3];
  const Dims sizes = query.rank() == 4 ? Dims{batch, heads, queries, width}
                                       : Dims{batch, queries, element_count(Dims{heads, width})};
  const Dims score_sizes{batch, heads, queries, length};
  T* out = call.write<T>(0, query.dtype, sizes);
  T* shown = call.output_count() > 3 ? call.write<T>(3, query.dtype, score_sizes) : nullptr;
  std::fill_n(out, element_count(sizes), T{0});
  if (element_count(score_sizes) == 0) return;
  const Heads y(sizes, heads);
  const ScoreRows<T> rows(call, score_sizes);
  const T scale = call.float_attribute("scale", 1 / std::sqrt(static_cast<float>(depth)));
  const T* in = call.read<T>(0);
  T *across = call.scratch<T>(depth * length), *scores = call.scratch<T>(queries * length);
  for (int64_t part = 0; part < batch * heads; ++part) {
    const int64_t b = part / heads, h = part % heads, source = part / (heads / k[1]) * length;
    copy_transposed(call, sizeof(T), Dims{length, depth}, Dims{1, 0}, keys + source * depth,
                    across);
    for (T& key : std::span(across, depth * length)) key *= scale;
    std::fill_n(scores, queries * length, T{0});
    multiply_add<T>(call, queries, length, depth, {in + q.at(b, h), q.strides[2]}, {across, length},
                    {scores, length});
    for (int64_t i = 0; i < queries; ++i) {
      rows.weigh(scores + i * length, b, h, i,
                 shown ? shown + (part * queries + i) * length : nullptr);
    }
    multiply_add<T>(call, queries, width, length, {scores, length},
                    {values + source * width, width}, {out + y.at(b, h), y.strides[2]});
  }
  call.flops +=
      2.0 * static_cast<double>(element_count(score_sizes)) * static_cast<double>(depth + width);
}

template <class T>
void rotate(OpCall& call) {
  const TensorView &input = call.input(0), &table = call.input(1, 2);
  const Heads x(input.sizes, call.int_attribute("num_heads", 0));
  const int64_t given = call.int_attribute("rotary_embedding_dim", 0);
  const int64_t half = (given > 0 ? given : x.sizes[3]) / 2;
  if (2 * half > x.sizes[3] || table.size(-1) != half || (call.has(3) && table.rank() != 2)) {
    fail("tables {} do not fit heads {}", to_string(table.sizes), to_string(x.sizes));
  }
  call.require_sizes(2, table.sizes);
  const Dims steps{x.sizes[0], x.sizes[2]};
  const int64_t* ids = call.has(3) ? call.read_expanded<int64_t>(3, steps) : nullptr;
  const Dims table_sizes = ids ? Dims(table.sizes) : Dims{steps[0], steps[1], half};
  const T *cos = call.read_expanded<T>(1, table_sizes),
          *sin = call.read_expanded<T>(2, table_sizes);
  const T* in = call.read<T>(0);
  T* out = call.write<T>(0, input.dtype, input.sizes);
  if (input.count() == 0) return;
  std::copy_n(in, input.count(), out);
  const bool interleaved = call.flag("interleaved");
  for (int64_t step = 0; step < steps[0] * steps[1]; ++step) {
    const int64_t angles = (ids ? checked_index(ids[step], table.sizes[0]) : step) * half;
    for (int64_t head = 0; head < x.sizes[1]; ++head) {
      const int64_t start = x.at(step / steps[1], head, step % steps[1]);
      for (int64_t i = 0; i < half; ++i) {
        const int64_t a = start + (interleaved ? 2 * i : i), b = a + (interleaved ? 1 : half);
        out[a] = cos[angles + i] * in[a] - sin[angles + i] * in[b];
        out[b] = sin[angles + i] * in[a] + cos[angles + i] * in[b];
      }
    }
  }
}

void attention(OpCall& call) {
  with_float(call.input(0).dtype, [&]<class T>(T) { attend<T>(call); });
}

void rotary_embedding(OpCall& call) {
  with_float(call.input(0).dtype, [&]<class T>(T) { rotate<T>(call); });
}

}  // namespace

OpEntries attention_ops() {
  return {{"Attention", attention}, {"RotaryEmbedding", rotary_embedding}};
}

}  // namespace rw::reference
