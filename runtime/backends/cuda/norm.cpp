#include "kernels/cuda/norm.h"

#include "runtime/backends/cuda/binding.h"

namespace rw::cuda {
namespace {

/// The slots in which an op has a norm's operands.
struct NormSlots {
  static constexpr size_t kNone = SIZE_MAX;
  struct Term {
    size_t values = kNone, ids = kNone;
  };
  Term terms[Norm::kTerms];
  size_t gamma, beta = kNone;
  bool centered = true;
};

void add_norm_term(Norm& norm, int term, const TensorView& values, const TensorView& ids,
                   SizeSpan sizes, Launcher& launcher) {
  if (!values || !ids) {
    norm.operands[Norm::Terms + term] = launcher.operand(values, sizes);
    return;
  }
  if (!launcher.require(values.rank() == 2 && values.size(1) == sizes.back())) return;
  norm.operands[Norm::Terms + term] = {values.data, *element_of(values.dtype)};
  norm.operands[Norm::Ids + term] = launcher.operand(ids, sizes.first(sizes.size() - 1));
  norm.table_rows[term] = values.size(0);
}

std::unique_ptr<Kernel> bind_norm_slots(const NodeInfo& node, const NormSlots& slots) {
  if (!computes_floats(node) || node.output().rank() < 1) return nullptr;
  const auto epsilon = static_cast<float>(node.number("epsilon").value_or(1e-5));
  return kernel_of([=](const KernelCall& call, Launcher& launcher) {
    const SizeSpan sizes = call.output().sizes;
    Norm norm{.extents = launcher.extents(sizes), .epsilon = epsilon, .centered = slots.centered};
    launcher.require(sizes.back() <= kMaxNormWidth);
    for (int term = 0; term < Norm::kTerms; ++term) {
      add_norm_term(norm, term, call.input(slots.terms[term].values),
                    call.input(slots.terms[term].ids), sizes, launcher);
    }
    norm.operands[Norm::Gamma] = launcher.operand(call.input(slots.gamma), sizes);
    norm.operands[Norm::Beta] = launcher.operand(call.input(slots.beta), sizes);
    norm.operands[Norm::Sum] = launcher.operand(call.output(1), sizes);
    norm.operands[Norm::Y] = launcher.operand(call.output());
    launcher.start(norm);
  });
}

std::unique_ptr<Kernel> bind_plain_norm(NodeInfo& node) {
  const int rank = node.output().rank();
  if (node.output(1).is_read || node.output(2).is_read ||
      axis_in(node.integer("axis").value_or(-1), rank) != rank - 1) {
    return nullptr;
  }
  return bind_norm_slots(node, {{{0}}, 1, 2, node.op() == "LayerNormalization"});
}

}  // namespace

void add_norm_kernels(KernelRegistry& registry) {
  add_kernel(registry, {"LayerNormalization", "RMSNormalization"}, "cuda_norm", bind_plain_norm);
  add_kernel(registry, {"rw.AddLayerNorm"}, "cuda_add_norm", [](NodeInfo& node) {
    return bind_norm_slots(node, {.terms = {{0}, {4}, {1}}, .gamma = 2, .beta = 3});
  });
  add_kernel(registry, {"rw.AddRmsNorm"}, "cuda_add_norm", [](NodeInfo& node) {
    return bind_norm_slots(node, {.terms = {{0}, {1}}, .gamma = 2, .centered = false});
  });
  add_kernel(registry, {"rw.EmbedLayerNorm"}, "cuda_embed_norm", [](NodeInfo& node) {
    return bind_norm_slots(node, {.terms = {{3, 4}, {5, 6}, {7, 8}, {2}}, .gamma = 0, .beta = 1});
  });
}

}  // namespace rw::cuda
