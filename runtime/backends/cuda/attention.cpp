// Attention and rotary embedding.

#include "kernels/cuda/attention.h"

#include <algorithm>

#include "kernels/cuda/movement.h"
#include "kernels/cuda/rotary.h"
#include "runtime/backends/cuda/binding.h"
#include "runtime/calls/attention.h"

namespace rw::cuda {
namespace {

/// `[batch, head, row, column]`.
using HeadSizes = std::array<int64_t, 4>;

struct Heads {
  HeadSizes sizes{};
  Operand operand;

  /// `count` of the places along an axis, from `first` on.
  Heads part(int axis, int64_t first, int64_t count) const {
    Heads result = *this;
    result.sizes[axis] = count;
    result.operand.data = advanced(operand.data, operand.element, first * operand.strides[axis]);
    return result;
  }
};

Heads dense_heads(void* data, Element element, const HeadSizes& sizes) {
  const auto [batch, heads, rows, size] = sizes;
  return {sizes, {data, element, {heads * rows * size, rows * size, size, 1}}};
}

/// Turns `x` by the tables, into `y`.
void start_rotary(SizeSpan sizes, const Operand& x, const TensorView& cos, const TensorView& sin,
                  const Operand& y, bool interleaved, Launcher& launcher) {
  if (!launcher.require(!sizes.empty() && cos.rank() > 0 && sin.rank() > 0)) return;
  const int64_t width = cos.size(-1);
  launcher.require(width > 0 && width % 2 == 0 && width <= sizes.back() && sin.size(-1) == width);
  SizeList tables(sizes);
  tables[sizes.size() - 1] = width;
  launcher.start(Rotary{launcher.extents(sizes),
                        {x, launcher.operand(cos, tables), launcher.operand(sin, tables), y},
                        static_cast<unsigned>(width),
                        interleaved});
}

/// One call of `rw.Attention`. Rotation and the cache come first, where the node has them;
/// otherwise queries, keys and values are read where they lie.
class AttentionWalk {
 public:
  AttentionWalk(const calls::Attention& slots, const Attention& settings, const KernelCall& call,
                Launcher& launcher)
      : slots_(slots), a_(settings), call_(call), launcher_(launcher) {}

  void walk() {
    read_inputs();
    if (!launcher_.fits()) return;
    const bool rotates = static_cast<bool>(call_.input(slots_.cos));
    if (rotates) q_ = joined(q_, {}, {}, true);
    k_ = joined(k_, call_.input(slots_.past_k), call_.output(1), rotates);
    v_ = joined(v_, call_.input(slots_.past_v), call_.output(2), false);
    const Heads y = heads_of(call_.output(), a_.heads);
    const auto [batch, heads, queries, size] = q_.sizes;
    const int64_t keys = k_.sizes[2], value_size = v_.sizes[3];
    launcher_.require(k_.sizes == HeadSizes{batch, a_.kv_heads, keys, size} &&
                      v_.sizes == HeadSizes{batch, a_.kv_heads, keys, value_size} &&
                      y.sizes == HeadSizes{batch, heads, queries, value_size} && keys > 0 &&
                      size > 0 && call_.output().count() > 0);
    if (call_.input(slots_.past_k) && call_.output(1) && call_.output(2))
      launcher_.plan.cache_inputs = {slots_.past_k, slots_.past_v};
    start_core({batch, heads, queries, keys}, y);
  }

 private:
  /// A tensor of `[batch, head, row, column]` or of `[batch, row, head * column]`.
  Heads heads_of(const TensorView& view, int64_t heads) {
    if (view.rank() == 4 && view.size(1) == heads)
      return dense_heads(view.data, a_.element, {view.size(0), heads, view.size(2), view.size(3)});
    if (!launcher_.require(view.rank() == 3 && view.size(2) % heads == 0)) return {};
    const int64_t rows = view.size(1), width = view.size(2);
    return {{view.size(0), heads, rows, width / heads},
            {view.data, a_.element, {rows * width, width / heads, width, 1}}};
  }

  void read_inputs() {
    if (call_.input(slots_.k)) {
      q_ = heads_of(call_.input(slots_.q), a_.heads);
      k_ = heads_of(call_.input(slots_.k), a_.kv_heads);
      v_ = heads_of(call_.input(slots_.v), a_.kv_heads);
      return;
    }
    const Heads all = heads_of(call_.input(slots_.q), int64_t{a_.heads} + 2 * int64_t{a_.kv_heads});
    q_ = all.part(1, 0, a_.heads);
    k_ = all.part(1, a_.heads, a_.kv_heads);
    v_ = all.part(1, int64_t{a_.heads} + a_.kv_heads, a_.kv_heads);
  }

  /// `past` and then `fresh`, in `result` if that is wanted.
  Heads joined(const Heads& fresh, const TensorView& past, const TensorView& result, bool rotates) {
    if (!past && !result && !rotates) return fresh;
    const auto [batch, heads, rows, size] = fresh.sizes;
    const int64_t before = past.rank() == 4 ? past.size(2) : 0;
    const HeadSizes sizes{batch, heads, before + rows, size};
    launcher_.require(
        (!past || std::ranges::equal(past.sizes, HeadSizes{batch, heads, before, size})) &&
        (!result || std::ranges::equal(result.sizes, sizes)) && product_of(sizes) <= INT32_MAX);
    void* data =
        result ? result.data : launcher_.take_scratch(product_of(sizes) * size_of(a_.element));
    const bool grows = call_.cache && past;
    const Heads whole = dense_heads(data, a_.element,
                                    {batch, heads, grows ? call_.cache->rows : before + rows, size})
                            .part(2, 0, before + rows);
    const auto copy = [&](const Heads& from, const Operand& to) {
      launcher_.start(Copy{launcher_.extents(from.sizes), {from.operand, to}});
    };
    if (before > 0 && !grows) copy(heads_of(past, heads), whole.operand);
    const Operand tail = whole.part(2, before, rows).operand;
    if (rotates) {
      start_rotary(fresh.sizes, fresh.operand, call_.input(slots_.cos), call_.input(slots_.sin),
                   tail, slots_.interleaved, launcher_);
    } else {
      copy(fresh, tail);
    }
    return whole;
  }

  void start_core(const HeadSizes& scores, const Heads& y) {
    a_.batch = static_cast<int>(scores[0]);
    a_.queries = static_cast<int>(scores[2]);
    a_.keys = static_cast<int>(scores[3]);
    // A wider window hides no more, and would overflow the kernels' positions.
    a_.behind = std::min(a_.behind, a_.keys);
    a_.key_size = static_cast<int>(k_.sizes[3]);
    a_.value_size = static_cast<int>(v_.sizes[3]);
    a_.q = q_.operand;
    a_.k = k_.operand;
    a_.v = v_.operand;
    a_.y = y.operand;
    a_.bias = launcher_.operand(call_.input(slots_.bias), scores);
    a_.keep = launcher_.operand(call_.input(slots_.keep), scores);
    a_.mask = launcher_.operand(call_.input(slots_.mask), scores);
    const bool is_fast = fits_tensor_cores(a_);
    launcher_.plan.name = is_fast ? "cuda_tensor_core_attention" : "cuda_tiled_attention";
    launcher_.plan.flops =
        2.0 * static_cast<double>(product_of(scores)) * (a_.key_size + a_.value_size);
    if (!launcher_.fits()) return;
    a_.parts = key_parts(a_);
    if (a_.parts > 1) {
      a_.partials = static_cast<float*>(launcher_.take_scratch(
          sizeof(float) * a_.batch * a_.heads * a_.queries * a_.parts * (a_.value_size + 2)));
    }
    if (const Stream* stream = launcher_.stream()) {
      (is_fast ? run_on_tensor_cores : run_tiled)(a_, *stream);
      if (a_.parts > 1) merge_parts(a_, *stream);
    }
  }

  const calls::Attention& slots_;
  Attention a_;
  const KernelCall& call_;
  Launcher& launcher_;
  Heads q_, k_, v_;
};

std::unique_ptr<Kernel> bind_attention(NodeInfo& node, const calls::Attention& slots) {
  if (!computes_floats(node)) return nullptr;
  for (size_t slot = 0; slot < node.input_count(); ++slot) {
    const bool is_wide = slots.upcast && (slot == slots.bias || slot == slots.mask);
    const DType dtype = is_wide ? DType::F32 : node.output().dtype;
    if (slot != slots.keep && node.input(slot) && node.input(slot).dtype != dtype) return nullptr;
  }
  const Attention settings{
      .element = *element_of(node.output().dtype),
      .heads = slots.heads,
      .kv_heads = slots.kv_heads,
      .scale = slots.scale,
      .fill = slots.fill,
      .softcap = slots.softcap,
      .behind = static_cast<int>(std::max<int64_t>(slots.behind, -1)),
      .ahead = slots.causal ? 0 : static_cast<int>(std::max<int64_t>(slots.ahead, -1)),
      .replace = slots.replace,
      .zero_nan = slots.zero_nan,
      .upcast = slots.upcast};
  return kernel_of([=](const KernelCall& call, Launcher& launcher) {
    AttentionWalk(slots, settings, call, launcher).walk();
  });
}

std::unique_ptr<Kernel> bind_rotary(NodeInfo& node, const calls::Rotary& rotary) {
  if (!computes_floats(node)) return nullptr;
  return kernel_of([=](const KernelCall& call, Launcher& launcher) {
    const SizeSpan sizes = call.output().sizes;
    start_rotary(sizes, launcher.operand(call.input(rotary.x), sizes), call.input(rotary.cos),
                 call.input(rotary.sin), launcher.operand(call.output()), rotary.interleaved,
                 launcher);
  });
}

}  // namespace

void add_attention_kernels(KernelRegistry& registry) {
  add_kernel(registry, {"rw.Attention"}, "cuda_attention", bind_attention,
             {"softcap", "window", "upcast"});
  add_kernel(registry, {"rw.Rotary"}, "cuda_rotary", bind_rotary);
}

}  // namespace rw::cuda
