// The backward passes of the fused layers, and the sums that undo a broadcast.

#include "runtime/calls/backward.h"

#include <algorithm>

#include "kernels/cpu/backward/attention_gradient.h"
#include "kernels/cpu/backward/linear_gradient.h"
#include "kernels/cpu/backward/norm_gradient.h"
#include "kernels/cpu/rows.h"
#include "runtime/backends/cpu/head_reader.h"

namespace rw::cpu {
namespace {

int64_t rows_of(const TensorView& x) { return product_of(x.sizes.first(x.rank() - 1)); }

class LinearGradKernel final : public FloatKernel {
 public:
  explicit LinearGradKernel(const calls::LinearGrad& slots) : slots_(slots) {}

 private:
  std::optional<KernelPlan> plan_f32(const KernelCall& call) const override {
    const LinearGradient product = describe(call);
    if (product.rows == 0 || product.rows != rows_of(call.input(slots_.dy))) return std::nullopt;
    return KernelPlan{scratch_bytes(product, call.workers->count()),
                      2.0 * static_cast<double>(product.rows * call.output().count())};
  }

  void run_f32(const KernelCall& call) const override {
    cpu::run(describe(call), call.scratch, call.workers->pool());
  }

  LinearGradient describe(const KernelCall& call) const {
    const TensorView x = call.input(slots_.x), dy = call.input(slots_.dy);
    return {rows_of(x),    x.size(-1),     dy.size(-1),
            x.as<float>(), dy.as<float>(), call.output().as<float>()};
  }

  calls::LinearGrad slots_;
};

class ActivationGradKernel final : public FloatKernel {
 public:
  explicit ActivationGradKernel(const calls::ActivationGrad& slots) : slots_(slots) {}

 private:
  std::optional<KernelPlan> plan_f32(const KernelCall& call) const override {
    if (!has_sizes(call.input(slots_.dy), call.input(slots_.x).sizes)) return std::nullopt;
    return KernelPlan{.overwritable_inputs = 1U << slots_.dy | 1U << slots_.x};
  }

  void run_f32(const KernelCall& call) const override {
    const float *dy = call.input(slots_.dy).as<float>(), *x = call.input(slots_.x).as<float>();
    call.workers->pool().run_ranges(
        call.output().count(), kElementGrain, [&](int64_t begin, int64_t end) {
          simd().activation_gradient(slots_.function, dy + begin, x + begin,
                                     call.output().as<float>() + begin, end - begin);
        });
  }

  calls::ActivationGrad slots_;
};

class NormGradKernel final : public FloatKernel {
 public:
  explicit NormGradKernel(const calls::NormGrad& slots) : slots_(slots) {}

 private:
  std::optional<KernelPlan> plan_f32(const KernelCall& call) const override {
    const SizeSpan sizes = call.input(slots_.x).sizes;
    if (!has_sizes(call.input(slots_.dy), sizes) ||
        !has_sizes(call.input(slots_.gamma), sizes.last(1)))
      return std::nullopt;
    return KernelPlan{.scratch_bytes = scratch_bytes(describe(call)),
                      .overwritable_inputs = 1U << slots_.dy | 1U << slots_.x};
  }

  void run_f32(const KernelCall& call) const override {
    cpu::run(describe(call), call.scratch, call.workers->pool());
  }

  NormGradient describe(const KernelCall& call) const {
    const TensorView x = call.input(slots_.x);
    return {.rows = rows_of(x),
            .width = x.size(-1),
            .dy = call.input(slots_.dy).as<float>(),
            .x = x.as<float>(),
            .gamma = call.input(slots_.gamma).as<float>(),
            .epsilon = slots_.epsilon,
            .centered = slots_.centered,
            .dx = call.output().as<float>(),
            .dgamma = call.output(1).as<float>(),
            .dbeta = call.output(2).as<float>()};
  }

  calls::NormGrad slots_;
};

class AttentionGradKernel final : public FloatKernel {
 public:
  AttentionGradKernel(const calls::AttentionGrad& slots, Element element)
      : slots_(slots), fill_(rounded_to(element, slots.forward.fill)) {}

 private:
  std::optional<KernelPlan> plan_f32(const KernelCall& call) const override {
    const std::optional<AttentionGradient> gradient = describe(call);
    if (!gradient) return std::nullopt;
    const Attention& a = gradient->forward;
    return KernelPlan{scratch_bytes(*gradient, call.workers->count()),
                      2.0 * static_cast<double>(a.batch * a.heads * a.queries) *
                          static_cast<double>(a.keys() * (3 * a.key_size + 2 * a.value_size))};
  }

  void run_f32(const KernelCall& call) const override {
    cpu::run(*describe(call), call.scratch, call.workers->pool());
  }

  std::optional<AttentionGradient> describe(const KernelCall& call) const {
    const calls::Attention& forward = slots_.forward;
    const TensorView q = call.input(forward.q), k = call.input(forward.k),
                     v = call.input(forward.v);
    AttentionGradient g{{.batch = q.size(0),
                         .heads = forward.heads,
                         .kv_heads = forward.kv_heads,
                         .queries = q.size(-2),
                         .new_keys = k.size(-2),
                         .key_size = q.size(-1) / (q.rank() == 3 ? forward.heads : 1),
                         .value_size = v.size(-1) / (v.rank() == 3 ? forward.kv_heads : 1),
                         .scale = forward.scale,
                         .fill = fill_,
                         .softcap = forward.softcap,
                         .behind = forward.behind,
                         .ahead = forward.ahead,
                         .causal = forward.causal,
                         .replace = forward.replace,
                         .zero_nan = forward.zero_nan}};
    Attention& a = g.forward;
    const HeadSizes queries{a.batch, a.heads, a.queries, a.key_size},
        keys{a.batch, a.kv_heads, a.keys(), a.key_size},
        values{a.batch, a.kv_heads, a.keys(), a.value_size},
        results{a.batch, a.heads, a.queries, a.value_size},
        scores{a.batch, a.heads, a.queries, a.keys()};
    HeadReader reader;
    a.q = reader.exact<const float>(q, queries);
    a.k = reader.exact<const float>(k, keys);
    a.v = reader.exact<const float>(v, values);
    for (const auto& [term, slot] : {std::pair(&a.bias, forward.bias), {&a.mask, forward.mask}})
      *term = reader.broadcast<const float>(call.input(slot), scores);
    a.keep = reader.broadcast<const uint8_t>(call.input(forward.keep), scores);
    g.y = reader.exact<const float>(call.input(slots_.y), results);
    g.dy = reader.exact<const float>(call.input(slots_.dy), results);
    g.dq = reader.exact<float>(call.output(), queries);
    if (call.output(1)) g.dk = reader.exact<float>(call.output(1), keys);
    if (call.output(2)) g.dv = reader.exact<float>(call.output(2), values);
    reader.require(q.count() > 0 && v.count() > 0);
    return reader.fits() ? std::optional(g) : std::nullopt;
  }

  calls::AttentionGrad slots_;
  float fill_;
};

/// The sum over the axes [first, end), which are not the last.
class ColumnSumKernel final : public FloatKernel {
 public:
  ColumnSumKernel(int64_t first, int64_t end) : first_(first), end_(end) {}

 private:
  std::optional<KernelPlan> plan_f32(const KernelCall& call) const override {
    const bool fills_vectors = product_of(call.input(0).sizes.subspan(end_)) >= simd().lanes;
    return fills_vectors && call.input(0).count() > 0 ? std::optional(KernelPlan{}) : std::nullopt;
  }

  void run_f32(const KernelCall& call) const override {
    const SizeSpan sizes = call.input(0).sizes;
    sum_columns(call.input(0).as<float>(), call.output().as<float>(),
                product_of(sizes.first(first_)), product_of(sizes.subspan(first_, end_ - first_)),
                product_of(sizes.subspan(end_)), 1, call.workers->pool());
  }

  int64_t first_, end_;
};

std::unique_ptr<Kernel> bind_column_sum(NodeInfo& node) {
  if (!computes_in_f32(node) || !node.input(1).is_constant) return nullptr;
  const int rank = node.input(0).rank();
  const TensorView axes = node.constant(1);
  int64_t first = rank, end = 0;
  for (const int64_t axis : std::span(axes.as<int64_t>(), axes.count())) {
    first = std::min(first, (axis + rank) % rank);
    end = std::max(end, (axis + rank) % rank + 1);
  }
  if (end == rank || end - first != axes.count()) return nullptr;
  return std::make_unique<ColumnSumKernel>(first, end);
}

template <class Bound, class Call>
std::unique_ptr<Kernel> bind_in_f32(NodeInfo& node, const Call& call) {
  return computes_in_f32(node) ? std::make_unique<Bound>(call) : nullptr;
}

std::unique_ptr<Kernel> bind_attention_grad(NodeInfo& node, const calls::AttentionGrad& call) {
  if (!computes_in_f32(node)) return nullptr;
  return std::make_unique<AttentionGradKernel>(call, *element_of(node.output().dtype));
}

}  // namespace

void add_backward_kernels(KernelRegistry& registry) {
  calls::add_decoded(registry, {"rw.LinearGrad"}, "linear_grad",
                     bind_in_f32<LinearGradKernel, calls::LinearGrad>);
  calls::add_decoded(registry, {"rw.ActivationGrad"}, "activation_grad",
                     bind_in_f32<ActivationGradKernel, calls::ActivationGrad>);
  calls::add_decoded(registry, {"rw.NormGrad"}, "norm_grad",
                     bind_in_f32<NormGradKernel, calls::NormGrad>);
  calls::add_decoded(registry, {"rw.AttentionGrad"}, "tiled_attention_grad", bind_attention_grad);
  registry.add({"ReduceSum", "column_sum", bind_column_sum});
}

}  // namespace rw::cpu
