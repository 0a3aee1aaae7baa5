// Binds `rw.Attention` to the tiled kernel.

#include "kernels/cpu/attention.h"

#include <algorithm>

#include "kernels/cpu/blas.h"
#include "runtime/backends/cpu/head_reader.h"
#include "runtime/calls/attention.h"

namespace rw::cpu {
namespace {

class AttentionKernel final : public FloatKernel {
 public:
  AttentionKernel(const calls::Attention& slots, const Attention& settings)
      : slots_(slots), settings_(settings) {}

 private:
  std::optional<KernelPlan> plan_f32(const KernelCall& call) const override {
    const std::optional<Attention> a = describe(call);
    if (!a) return std::nullopt;
    KernelPlan plan{scratch_bytes(*a, call.workers->count()),
                    2.0 * static_cast<double>(a->batch * a->heads * a->queries) *
                        static_cast<double>(a->keys() * (a->key_size + a->value_size)),
                    a->use_blas ? "openblas_attention" : "tiled_attention"};
    if (call.input(slots_.past_k) && a->has_joined_k && a->has_joined_v)
      plan.cache_inputs = {slots_.past_k, slots_.past_v};
    return plan;
  }

  void run_f32(const KernelCall& call) const override {
    cpu::run(*describe(call), call.scratch, call.workers->pool());
  }

  std::optional<Attention> describe(const KernelCall& call) const {
    Attention a = settings_;
    HeadReader reader;
    a.batch = call.input(slots_.q).size(0);
    a.queries = call.input(slots_.q).size(-2);
    call.input(slots_.k) ? read_separate(call, reader, a) : read_packed(call, reader, a);
    if (call.input(slots_.past_k)) {
      a.past_keys = call.input(slots_.past_k).size(2);
      a.past_k = reader.exact<const float>(call.input(slots_.past_k),
                                           {a.batch, a.kv_heads, a.past_keys, a.key_size});
      a.past_v = reader.exact<const float>(call.input(slots_.past_v),
                                           {a.batch, a.kv_heads, a.past_keys, a.value_size});
    }
    if (call.input(slots_.cos)) read_rotary(call, reader, a);
    const HeadSizes scores{a.batch, a.heads, a.queries, a.keys()};
    a.bias = reader.broadcast<const float>(call.input(slots_.bias), scores);
    a.keep = reader.broadcast<const uint8_t>(call.input(slots_.keep), scores);
    a.mask = reader.broadcast<const float>(call.input(slots_.mask), scores);
    a.y = reader.exact<float>(call.output(), {a.batch, a.heads, a.queries, a.value_size});
    a.joined_k = call.output(1).as<float>();
    a.joined_v = call.output(2).as<float>();
    a.has_joined_k = static_cast<bool>(call.output(1));
    a.has_joined_v = static_cast<bool>(call.output(2));
    if (call.cache) a.room = call.cache->rows;
    reader.require(call.output().count() > 0 && a.keys() > 0 && a.key_size > 0);
    return reader.fits() ? std::optional(a) : std::nullopt;
  }

  void read_separate(const KernelCall& call, HeadReader& reader, Attention& a) const {
    const auto head_size = [&](size_t slot, int64_t heads) {
      return call.input(slot).size(-1) / (call.input(slot).rank() == 3 ? heads : 1);
    };
    a.new_keys = call.input(slots_.k).size(-2);
    a.key_size = head_size(slots_.q, a.heads);
    a.value_size = head_size(slots_.v, a.kv_heads);
    a.q =
        reader.exact<const float>(call.input(slots_.q), {a.batch, a.heads, a.queries, a.key_size});
    a.k = reader.exact<const float>(call.input(slots_.k),
                                    {a.batch, a.kv_heads, a.new_keys, a.key_size});
    a.v = reader.exact<const float>(call.input(slots_.v),
                                    {a.batch, a.kv_heads, a.new_keys, a.value_size});
  }

  void read_packed(const KernelCall& call, HeadReader& reader, Attention& a) const {
    const int64_t heads = a.heads + 2 * a.kv_heads;
    a.new_keys = a.queries;
    a.key_size = a.value_size = call.input(slots_.q).size(-1) / heads;
    a.q = a.k = a.v =
        reader.exact<const float>(call.input(slots_.q), {a.batch, heads, a.queries, a.key_size});
    if (!a.q) return;
    a.k.data = a.q.row(0, a.heads, 0);
    a.v.data = a.q.row(0, a.heads + a.kv_heads, 0);
  }

  void read_rotary(const KernelCall& call, HeadReader& reader, Attention& a) const {
    const int64_t width = a.rotary_width = call.input(slots_.cos).size(-1);
    reader.require(width > 0 && width % 2 == 0 && width <= a.key_size &&
                   call.input(slots_.sin).size(-1) == width);
    // The tables serve the keys too, so they must fit both.
    for (const HeadSizes& sizes : {HeadSizes{a.batch, a.kv_heads, a.new_keys, width},
                                   HeadSizes{a.batch, a.heads, a.queries, width}}) {
      a.cos = reader.broadcast<const float>(call.input(slots_.cos), sizes);
      a.sin = reader.broadcast<const float>(call.input(slots_.sin), sizes);
    }
  }

  calls::Attention slots_;
  Attention settings_;
};

std::unique_ptr<Kernel> bind_attention(NodeInfo& node, const calls::Attention& call) {
  if (!computes_in_f32(node)) return nullptr;
  Attention a{.heads = call.heads,
              .kv_heads = call.kv_heads,
              .scale = call.scale,
              .softcap = call.softcap,
              .behind = call.behind,
              .ahead = call.ahead,
              .causal = call.causal,
              .replace = call.replace,
              .interleaved = call.interleaved,
              .zero_nan = call.zero_nan,
              .score_element = call.upcast ? Element::F32 : *element_of(node.output().dtype),
              .use_blas = node.matmul_choice() == MatMulChoice::Blas};
  a.fill = rounded_to(a.score_element, call.fill);
  if (a.use_blas) load_blas();
  return std::make_unique<AttentionKernel>(call, a);
}

}  // namespace

void add_attention_kernels(KernelRegistry& registry) {
  calls::add_decoded(registry, {"rw.Attention"}, "tiled_attention", bind_attention, "cpu",
                     {"softcap", "window", "upcast"});
}

}  // namespace rw::cpu
