// LayerNorm and RMSNorm, alone or after a sum of tensors and embeddings.

#include "runtime/calls/norm.h"
#include "kernels/cpu/rows.h"
#include "runtime/backends/cpu/binding.h"

namespace rw::cpu {
namespace {

class NormKernel final : public FloatKernel {
 public:
  explicit NormKernel(calls::Norm norm) : norm_(std::move(norm)) {
    for (const calls::Norm::Term& term : norm_.terms) keep_type(term.values);
  }

 private:
  std::optional<KernelPlan> plan_f32(const KernelCall& call) const override {
    const SizeSpan row = call.output().sizes.last(norm_.axes);
    const TensorView beta = call.input(norm_.beta);
    if (!has_sizes(call.input(norm_.gamma), row) || (beta && !has_sizes(beta, row)) ||
        (call.output(1) && call.output(1).count() != call.output().count())) {
      return std::nullopt;
    }
    KernelPlan plan;
    for (size_t i = 0; i < norm_.terms.size(); ++i) {
      const calls::Norm::Term& term = norm_.terms[i];
      if (!term_strides(call, term)) return std::nullopt;
      if (term.indices != kNoOperand) {
        plan.scratch_bytes += round_up(call.input(term.indices).count() * 8, 64);
      } else if (i < 2) {
        plan.overwritable_inputs |= 1U << term.values;
      }
    }
    return plan;
  }

  void run_f32(const KernelCall& call) const override {
    Scratch scratch(call.scratch);
    std::array<RowSource, calls::Norm::kMostTerms> terms;
    for (size_t i = 0; i < norm_.terms.size(); ++i) {
      const calls::Norm::Term& term = norm_.terms[i];
      const TensorView values = call.input(term.values);
      terms[i] = {values.data, *term_strides(call, term), *element_of(values.dtype)};
      if (const TensorView indices = call.input(term.indices)) {
        terms[i].table_rows = values.size(0);
        terms[i].indices =
            checked_indices(indices, values.size(0), scratch.take<int64_t>(indices.count()));
      }
    }
    const SizeSpan sizes = call.output().sizes;
    cpu::run(Norm{.rows = *extents_of(sizes.first(sizes.size() - norm_.axes)),
                  .width = product_of(sizes.last(norm_.axes)),
                  .terms = {terms.data(), norm_.terms.size()},
                  .gamma = call.input(norm_.gamma).as<float>(),
                  .beta = call.input(norm_.beta).as<float>(),
                  .epsilon = norm_.epsilon,
                  .centered = norm_.centered,
                  .y = call.output().as<float>(),
                  .sum = call.output(1).as<float>()},
             call.workers->pool());
  }

  /// Empty unless the term has whole rows, and broadcasts along the other axes.
  std::optional<Strides> term_strides(const KernelCall& call, const calls::Norm::Term& term) const {
    const TensorView values = call.input(term.values);
    const TensorView y = call.output();
    if (values.rank() == 0 || values.size(-1) != y.size(-1)) return std::nullopt;
    if (term.indices == kNoOperand) return broadcast_strides(values.sizes, y.sizes);
    if (values.rank() != 2) return std::nullopt;
    return broadcast_strides(call.input(term.indices).sizes, y.sizes.first(y.rank() - 1));
  }

  calls::Norm norm_;
};

std::unique_ptr<Kernel> bind_norm(NodeInfo& node, const calls::Norm& call) {
  return computes_in_f32(node) ? std::make_unique<NormKernel>(call) : nullptr;
}

}  // namespace

void add_norm_kernels(KernelRegistry& registry) {
  calls::add_decoded(registry, {"LayerNormalization", "RMSNormalization"}, "norm", bind_norm);
  calls::add_decoded(registry, {"rw.AddLayerNorm", "rw.AddRmsNorm"}, "add_norm", bind_norm);
  calls::add_decoded(registry, {"rw.EmbedLayerNorm"}, "embed_norm", bind_norm);
}

}  // namespace rw::cpu
