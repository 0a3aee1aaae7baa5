// Binds GroupQueryAttention to the tiled kernel. Each sequence has a cache of its own length, so
// each is a call by itself.

#include <algorithm>

#include "engine/base/error.h"
#include "kernels/cpu/attention.h"
#include "runtime/backends/cpu/binding.h"
#include "runtime/calls/attention.h"

namespace rw::cpu {
namespace {

class GroupedAttentionKernel final : public FloatKernel {
 public:
  explicit GroupedAttentionKernel(const calls::GroupedAttention& slots) : slots_(slots) {
    // Only a few of their rows are read.
    for (const size_t table : {slots.cos, slots.sin}) {
      if (table != kNoOperand) keep_type(table);
    }
  }

 private:
  /// The parts of the scratch before the kernel's own.
  struct Tables {
    Tables(const Attention& a, Scratch& scratch)
        : cos(scratch.take(a.queries * a.rotary_width)),
          sin(scratch.take(a.queries * a.rotary_width)) {}
    float *cos, *sin;
  };

  /// The sizes, with all of the cache in use.
  Attention sizes_of(const KernelCall& call) const {
    const TensorView q = call.input(slots_.q), past = call.input(slots_.past_k),
                     cos = call.input(slots_.cos);
    const int64_t size =
        q.size(2) / (slots_.heads + (call.input(slots_.k) ? 0 : 2 * slots_.kv_heads));
    return {.heads = slots_.heads,
            .kv_heads = slots_.kv_heads,
            .queries = q.size(1),
            .new_keys = q.size(1),
            .past_keys = past ? past.size(2) : 0,
            .key_size = size,
            .value_size = size,
            .rotary_width = cos ? 2 * cos.size(1) : 0,
            .scale = slots_.scale != 0 ? slots_.scale : 1 / std::sqrt(static_cast<float>(size)),
            .softcap = slots_.softcap,
            .behind = slots_.behind,
            .causal = true,
            .interleaved = slots_.interleaved,
            .has_joined_k = static_cast<bool>(call.output(1)),
            .has_joined_v = static_cast<bool>(call.output(2)),
            .joined_rows = call.output(1) ? call.output(1).size(2) : 0,
            .room = call.cache ? call.cache->rows : 0};
  }

  std::optional<KernelPlan> plan_f32(const KernelCall& call) const override {
    const Attention a = sizes_of(call);
    const int64_t batch = call.input(slots_.q).size(0);
    const auto has = [&](size_t slot, std::initializer_list<int64_t> sizes) {
      return !call.input(slot) || std::ranges::equal(call.input(slot).sizes, sizes);
    };
    const bool fits =
        call.output().count() == batch * a.queries * a.heads * a.key_size &&
        call.output().count() > 0 && has(slots_.k, {batch, a.queries, a.kv_heads * a.key_size}) &&
        has(slots_.v, {batch, a.queries, a.kv_heads * a.key_size}) &&
        has(slots_.past_k, {batch, a.kv_heads, a.past_keys, a.key_size}) &&
        has(slots_.past_v, {batch, a.kv_heads, a.past_keys, a.key_size}) &&
        std::ranges::equal(call.input(slots_.cos).sizes, call.input(slots_.sin).sizes) &&
        a.rotary_width <= a.key_size && call.input(slots_.last_places).count() == batch &&
        call.input(slots_.total).count() == 1 && bool(call.output(1)) == bool(call.output(2));
    if (!fits) return std::nullopt;
    Scratch scratch;
    const Tables tables(a, scratch);
    KernelPlan plan{
        scratch.used() + scratch_bytes(a, call.workers->count()),
        4.0 * static_cast<double>(call.output().count()) * static_cast<double>(a.keys())};
    if (call.input(slots_.past_k) && call.input(slots_.past_v) && a.has_joined_k)
      plan.cache_inputs = {slots_.past_k, slots_.past_v};
    return plan;
  }

  void run_f32(const KernelCall& call) const override {
    const Attention whole = sizes_of(call);
    Scratch scratch(call.scratch);
    const Tables tables(whole, scratch);
    const int64_t total = *call.input(slots_.total).as<int32_t>();
    for (int64_t batch = 0; batch < call.input(slots_.q).size(0); ++batch) {
      Attention a = whole;
      const int64_t length = int64_t{call.input(slots_.last_places).as<int32_t>()[batch]} + 1;
      a.past_keys =
          total == a.queries ? 0 : std::clamp<int64_t>(length - a.queries, 0, whole.past_keys);
      if (a.keys() > std::max(total, whole.past_keys))
        fail("{} keys do not fit a total length of {}", a.keys(), total);
      locate(call, batch, whole.past_keys, a);
      if (call.cache && a.past_keys < whole.past_keys)
        preserve_rest(a, whole.past_keys, *call.cache);
      if (a.rotary_width > 0) {
        a.cos = rows_of(call.input(slots_.cos), a, tables.cos);
        a.sin = rows_of(call.input(slots_.sin), a, tables.sin);
      }
      a.last_place = std::max<int64_t>(length - 1, 0);  // padding sees what the last token does
      cpu::run(a, call.scratch + scratch.used(), call.workers->pool());
    }
  }

  void locate(const KernelCall& call, int64_t batch, int64_t past_rows, Attention& a) const {
    const int64_t size = a.key_size;
    const auto rows = [&](const TensorView& x, int64_t first_head) {
      return Heads<const float>{x.as<float>() + batch * a.queries * x.size(2) + first_head * size,
                                0, size, x.size(2)};
    };
    const auto cache = [&](const TensorView& x, int64_t length) {
      return x.data ? x.as<float>() + batch * a.kv_heads * length * size : nullptr;
    };
    const TensorView q = call.input(slots_.q), k = call.input(slots_.k);
    a.q = rows(q, 0);
    a.k = k ? rows(k, 0) : rows(q, a.heads);
    a.v = k ? rows(call.input(slots_.v), 0) : rows(q, a.heads + a.kv_heads);
    a.past_k = {cache(call.input(slots_.past_k), past_rows), 0, past_rows * size, size};
    a.past_v = {cache(call.input(slots_.past_v), past_rows), 0, past_rows * size, size};
    a.y = {call.output().as<float>() + batch * a.queries * a.heads * size, 0, size, a.heads * size};
    a.joined_k = cache(call.output(1), a.cache_rows());
    a.joined_v = cache(call.output(2), a.cache_rows());
  }

  /// A sequence that is shorter than the cache writes inside it.
  static void preserve_rest(const Attention& a, int64_t past_rows, CacheRoom& cache) {
    for (float* heads : {a.joined_k, a.joined_v}) {
      for (int64_t head = 0; head < a.kv_heads; ++head) {
        cache.preserve(heads + (head * a.room + a.past_keys) * a.key_size,
                       (past_rows - a.past_keys) * a.key_size * sizeof(float));
      }
    }
  }

  /// The table has a column for each pair, and the kernel wants one for each element.
  static Heads<const float> rows_of(const TensorView& table, const Attention& a, float* rows) {
    if (a.keys() > table.size(0))
      fail("position {} is past the rotary table's {} rows", a.keys() - 1, table.size(0));
    const Element element = *element_of(table.dtype);
    const int64_t pairs = a.rotary_width / 2;
    for (int64_t query = 0; query < a.queries; ++query) {
      float* row = rows + query * a.rotary_width;
      simd().widen(element,
                   table.as<std::byte>() + (a.past_keys + query) * pairs * element_bytes(element),
                   row + pairs, pairs);
      for (int64_t i = 0; i < (a.interleaved ? 2 * pairs : pairs); ++i)
        row[i] = row[pairs + (a.interleaved ? i / 2 : i)];
    }
    return {rows, 0, 0, a.rotary_width};
  }

  calls::GroupedAttention slots_;
};

std::unique_ptr<Kernel> bind_grouped_attention(NodeInfo& node,
                                               const calls::GroupedAttention& call) {
  return computes_in_f32(node) ? std::make_unique<GroupedAttentionKernel>(call) : nullptr;
}

}  // namespace

void add_grouped_attention_kernels(KernelRegistry& registry) {
  calls::add_decoded(registry, {"com.microsoft.GroupQueryAttention"}, "tiled_attention",
                     bind_grouped_attention);
}

}  // namespace rw::cpu
