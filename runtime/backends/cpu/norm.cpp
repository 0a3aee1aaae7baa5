// LayerNorm and RMSNorm, alone or after a sum of tensors and embeddings.

#include "kernels/cpu/rows.h"
#include "runtime/backends/cpu/binding.h"

namespace rw::cpu {
namespace {

constexpr size_t kNoInput = SIZE_MAX;

/// The slots of one term of the sum: a tensor, or a table and the indices of its rows.
struct TermSlots {
  size_t values, indices = kNoInput;
};

struct NormSpelling {
  std::vector<TermSlots> terms;
  size_t gamma, beta = kNoInput;
  bool centered = true;
  /// How many of the last axes form a row.
  int axes = 1;
};

class NormKernel final : public FloatKernel {
 public:
  NormKernel(const NodeInfo& node, NormSpelling spelling)
      : spelling_(std::move(spelling)),
        epsilon_(static_cast<float>(node.number("epsilon").value_or(1e-5))) {
    std::erase_if(spelling_.terms, [&](const TermSlots& term) { return !node.input(term.values); });
    for (const TermSlots& term : spelling_.terms) keep_type(term.values);
  }

 private:
  std::optional<KernelPlan> plan_f32(const KernelCall& call) const override {
    const SizeSpan row = call.output().sizes.last(spelling_.axes);
    const TensorView beta = call.input(spelling_.beta);
    if (!has_sizes(call.input(spelling_.gamma), row) || (beta && !has_sizes(beta, row)) ||
        (call.output(1) && call.output(1).count() != call.output().count())) {
      return std::nullopt;
    }
    KernelPlan plan;
    for (size_t i = 0; i < spelling_.terms.size(); ++i) {
      const TermSlots& term = spelling_.terms[i];
      if (!term_strides(call, term)) return std::nullopt;
      if (term.indices != kNoInput) {
        plan.scratch_bytes += round_up(call.input(term.indices).count() * 8, 64);
      } else if (i < 2) {
        plan.overwritable_inputs |= 1U << term.values;
      }
    }
    return plan;
  }

  void run_f32(const KernelCall& call) const override {
    Scratch scratch(call.scratch);
    std::array<RowSource, 4> terms;
    for (size_t i = 0; i < spelling_.terms.size(); ++i) {
      const TermSlots& term = spelling_.terms[i];
      const TensorView values = call.input(term.values);
      terms[i] = {values.data, *term_strides(call, term), *element_of(values.dtype)};
      if (const TensorView indices = call.input(term.indices)) {
        terms[i].table_rows = values.size(0);
        terms[i].indices =
            checked_indices(indices, values.size(0), scratch.take<int64_t>(indices.count()));
      }
    }
    const SizeSpan sizes = call.output().sizes;
    cpu::run(Norm{.rows = *extents_of(sizes.first(sizes.size() - spelling_.axes)),
                  .width = product_of(sizes.last(spelling_.axes)),
                  .terms = {terms.data(), spelling_.terms.size()},
                  .gamma = call.input(spelling_.gamma).as<float>(),
                  .beta = call.input(spelling_.beta).as<float>(),
                  .epsilon = epsilon_,
                  .centered = spelling_.centered,
                  .y = call.output().as<float>(),
                  .sum = call.output(1).as<float>()},
             call.workers->pool());
  }

  /// Empty unless the term has whole rows, and broadcasts along the other axes.
  std::optional<Strides> term_strides(const KernelCall& call, const TermSlots& term) const {
    const TensorView values = call.input(term.values);
    const TensorView y = call.output();
    if (values.rank() == 0 || values.size(-1) != y.size(-1)) return std::nullopt;
    if (term.indices == kNoInput) return broadcast_strides(values.sizes, y.sizes);
    if (values.rank() != 2) return std::nullopt;
    return broadcast_strides(call.input(term.indices).sizes, y.sizes.first(y.rank() - 1));
  }

  NormSpelling spelling_;
  float epsilon_;
};

std::unique_ptr<Kernel> bind_norm(const NodeInfo& node, const NormSpelling& spelling) {
  if (!computes_in_f32(node) || spelling.axes < 1 || spelling.axes > node.output().rank())
    return nullptr;
  return std::make_unique<NormKernel>(node, spelling);
}

std::unique_ptr<Kernel> bind_standard_norm(NodeInfo& node) {
  for (size_t statistic = 1; statistic < node.output_count(); ++statistic) {
    if (node.output(statistic).is_read) return nullptr;
  }
  const int64_t axis = node.integer("axis").value_or(-1);
  return bind_norm(node,
                   {.terms = {{0}},
                    .gamma = 1,
                    .beta = 2,
                    .centered = node.op() == "LayerNormalization",
                    .axes = static_cast<int>(axis < 0 ? -axis : node.output().rank() - axis)});
}

}  // namespace

void add_norm_kernels(KernelRegistry& registry) {
  registry.add({"LayerNormalization", "norm", bind_standard_norm});
  registry.add({"RMSNormalization", "norm", bind_standard_norm});
  registry.add({"rw.AddLayerNorm", "add_norm", [](NodeInfo& node) {
                  return bind_norm(node, {.terms = {{0}, {1}, {4}}, .gamma = 2, .beta = 3});
                }});
  registry.add({"rw.AddRmsNorm", "add_norm", [](NodeInfo& node) {
                  return bind_norm(node, {.terms = {{0}, {1}}, .gamma = 2, .centered = false});
                }});
  registry.add(
      {"rw.EmbedLayerNorm", "embed_norm", [](NodeInfo& node) {
         return bind_norm(node, {.terms = {{3, 4}, {5, 6}, {7, 8}, {2}}, .gamma = 0, .beta = 1});
       }});
}

}  // namespace rw::cpu
