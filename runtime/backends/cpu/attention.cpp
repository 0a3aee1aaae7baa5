#include "kernels/cpu/attention.h"

#include <algorithm>

#include "kernels/cpu/blas.h"
#include "runtime/backends/cpu/binding.h"

namespace rw::cpu {
namespace {

using HeadSizes = std::array<int64_t, 4>;

/// Reads a call's tensors as `[batch, head, row, column]`, and notes whether all of them fit.
class HeadReader {
 public:
  bool fits() const { return fits_; }
  void require(bool condition) { fits_ = fits_ && condition; }

  /// A tensor of just these sizes, or of `[batch, row, head * column]`.
  template <class T>
  Heads<T> exact(const TensorView& view, const HeadSizes& sizes) {
    const auto [batch, heads, rows, size] = sizes;
    if (view.rank() == 3) {
      require(std::ranges::equal(view.sizes, std::array{batch, rows, heads * size}));
      return {view.as<T>(), rows * heads * size, size, heads * size};
    }
    require(std::ranges::equal(view.sizes, sizes));
    return {view.as<T>(), heads * rows * size, rows * size, size};
  }

  /// An optional tensor that broadcasts to these sizes.
  template <class T>
  Heads<T> broadcast(const TensorView& view, const HeadSizes& sizes) {
    const std::optional<Strides> strides = broadcast_strides(view.sizes, sizes);
    require(strides.has_value());
    if (!strides) return {};
    return {view.as<T>(), (*strides)[0], (*strides)[1], (*strides)[2], (*strides)[3] == 0};
  }

 private:
  bool fits_ = true;
};

class AttentionKernel final : public FloatKernel {
 public:
  enum Slot : size_t { Q, K, V, Bias, Keep, Mask, Cos, Sin, PastK, PastV };

  explicit AttentionKernel(const Attention& settings) : settings_(settings) {}

 private:
  std::optional<KernelPlan> plan_f32(const KernelCall& call) const override {
    const std::optional<Attention> a = describe(call);
    if (!a) return std::nullopt;
    return KernelPlan{scratch_bytes(*a, call.workers->count()),
                      2.0 * static_cast<double>(a->batch * a->heads * a->queries) *
                          static_cast<double>(a->keys() * (a->key_size + a->value_size)),
                      a->use_blas ? "openblas_attention" : "tiled_attention"};
  }

  void run_f32(const KernelCall& call) const override {
    cpu::run(*describe(call), call.scratch, call.workers->pool());
  }

  std::optional<Attention> describe(const KernelCall& call) const {
    Attention a = settings_;
    HeadReader reader;
    a.batch = call.input(Q).size(0);
    a.queries = call.input(Q).size(-2);
    call.input(K) ? read_separate(call, reader, a) : read_packed(call, reader, a);
    if (call.input(PastK)) {
      a.past_keys = call.input(PastK).size(2);
      a.past_k = reader.exact<const float>(call.input(PastK),
                                           {a.batch, a.kv_heads, a.past_keys, a.key_size});
      a.past_v = reader.exact<const float>(call.input(PastV),
                                           {a.batch, a.kv_heads, a.past_keys, a.value_size});
    }
    if (call.input(Cos)) read_rotary(call, reader, a);
    const HeadSizes scores{a.batch, a.heads, a.queries, a.keys()};
    a.bias = reader.broadcast<const float>(call.input(Bias), scores);
    a.keep = reader.broadcast<const uint8_t>(call.input(Keep), scores);
    a.mask = reader.broadcast<const float>(call.input(Mask), scores);
    a.y = reader.exact<float>(call.output(), {a.batch, a.heads, a.queries, a.value_size});
    a.joined_k = call.output(1).as<float>();
    a.joined_v = call.output(2).as<float>();
    reader.require(call.output().count() > 0 && a.keys() > 0 && a.key_size > 0);
    return reader.fits() ? std::optional(a) : std::nullopt;
  }

  static void read_separate(const KernelCall& call, HeadReader& reader, Attention& a) {
    const auto head_size = [&](Slot slot, int64_t heads) {
      return call.input(slot).size(-1) / (call.input(slot).rank() == 3 ? heads : 1);
    };
    a.new_keys = call.input(K).size(-2);
    a.key_size = head_size(Q, a.heads);
    a.value_size = head_size(V, a.kv_heads);
    a.q = reader.exact<const float>(call.input(Q), {a.batch, a.heads, a.queries, a.key_size});
    a.k = reader.exact<const float>(call.input(K), {a.batch, a.kv_heads, a.new_keys, a.key_size});
    a.v = reader.exact<const float>(call.input(V), {a.batch, a.kv_heads, a.new_keys, a.value_size});
  }

  static void read_packed(const KernelCall& call, HeadReader& reader, Attention& a) {
    const int64_t heads = a.heads + 2 * a.kv_heads;
    a.new_keys = a.queries;
    a.key_size = a.value_size = call.input(Q).size(-1) / heads;
    a.q = a.k = a.v =
        reader.exact<const float>(call.input(Q), {a.batch, heads, a.queries, a.key_size});
    if (!a.q) return;
    a.k.data = a.q.row(0, a.heads, 0);
    a.v.data = a.q.row(0, a.heads + a.kv_heads, 0);
  }

  static void read_rotary(const KernelCall& call, HeadReader& reader, Attention& a) {
    const int64_t width = a.rotary_width = call.input(Cos).size(-1);
    reader.require(width > 0 && width % 2 == 0 && width <= a.key_size &&
                   call.input(Sin).size(-1) == width);
    // The tables serve the keys too, so they must fit both.
    for (const HeadSizes& sizes : {HeadSizes{a.batch, a.kv_heads, a.new_keys, width},
                                   HeadSizes{a.batch, a.heads, a.queries, width}}) {
      a.cos = reader.broadcast<const float>(call.input(Cos), sizes);
      a.sin = reader.broadcast<const float>(call.input(Sin), sizes);
    }
  }

  Attention settings_;
};

bool has_attention_ranks(const NodeInfo& node) {
  using enum AttentionKernel::Slot;
  const auto rank = [&](size_t slot) { return node.input(slot).rank(); };
  const auto is_heads = [&](size_t slot) { return rank(slot) == 3 || rank(slot) == 4; };
  return (node.input(K) ? is_heads(Q) && is_heads(K) && is_heads(V) : rank(Q) == 3) &&
         (node.input(PastK) ? rank(PastK) == 4 && rank(PastV) == 4 : !node.input(PastV)) &&
         (!node.input(Cos) || (rank(Cos) > 0 && rank(Sin) > 0)) &&
         (!node.input(Keep) || node.input(Keep).dtype == DType::Bool);
}

/// As a constant of that type holds it: the lowest f32 is -inf in f16.
float rounded_to(Element element, float value) {
  uint32_t stored = 0;
  simd().narrow(element, &value, &stored, 1);
  simd().widen(element, &stored, &value, 1);
  return value;
}

std::unique_ptr<Kernel> bind_attention(NodeInfo& node) {
  if (!computes_in_f32(node) || !has_attention_ranks(node)) return nullptr;
  const auto is_set = [&](std::string_view flag) { return node.number(flag) == 1; };
  Attention a{.heads = node.integer("heads").value_or(0),
              .kv_heads = node.integer("kv_heads").value_or(0),
              .scale = static_cast<float>(node.number("scale").value_or(1)),
              .causal = is_set("causal"),
              .replace = is_set("replace"),
              .interleaved = is_set("interleaved"),
              .zero_nan = is_set("zero_nan"),
              .score_element = *element_of(node.output().dtype),
              .use_blas = node.matmul_choice() == MatMulChoice::Blas};
  if (a.heads < 1 || a.heads > INT32_MAX || a.kv_heads < 1 || a.heads % a.kv_heads != 0)
    return nullptr;
  a.fill = rounded_to(a.score_element, static_cast<float>(node.number("fill").value_or(-INFINITY)));
  if (a.use_blas) load_blas();
  return std::make_unique<AttentionKernel>(a);
}

}  // namespace

void add_attention_kernels(KernelRegistry& registry) {
  registry.add({"rw.Attention", "tiled_attention", bind_attention});
}

}  // namespace rw::cpu
