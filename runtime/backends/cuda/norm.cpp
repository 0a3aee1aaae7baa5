// LayerNorm and RMSNorm along the last axis, alone or after a sum.

#include "kernels/cuda/norm.h"

#include "runtime/backends/cuda/binding.h"
#include "runtime/calls/norm.h"

namespace rw::cuda {
namespace {

static_assert(Norm::kTerms == calls::Norm::kMostTerms);

void add_norm_term(Norm& norm, int term, const TensorView& values, const TensorView& ids,
                   SizeSpan sizes, Launcher& launcher) {
  if (!ids) {
    norm.operands[Norm::Terms + term] = launcher.operand(values, sizes);
    return;
  }
  if (!launcher.require(values.rank() == 2 && values.size(1) == sizes.back())) return;
  norm.operands[Norm::Terms + term] = {values.data, *element_of(values.dtype)};
  norm.operands[Norm::Ids + term] = launcher.operand(ids, sizes.first(sizes.size() - 1));
  norm.table_rows[term] = values.size(0);
}

std::unique_ptr<Kernel> bind_norm(NodeInfo& node, const calls::Norm& slots) {
  if (!computes_floats(node) || slots.axes != 1) return nullptr;
  return kernel_of([=](const KernelCall& call, Launcher& launcher) {
    const SizeSpan sizes = call.output().sizes;
    Norm norm{
        .extents = launcher.extents(sizes), .epsilon = slots.epsilon, .centered = slots.centered};
    launcher.require(sizes.back() <= kMaxNormWidth);
    for (int term = 0; term < std::ssize(slots.terms); ++term) {
      add_norm_term(norm, term, call.input(slots.terms[term].values),
                    call.input(slots.terms[term].indices), sizes, launcher);
    }
    norm.operands[Norm::Gamma] = launcher.operand(call.input(slots.gamma), sizes);
    norm.operands[Norm::Beta] = launcher.operand(call.input(slots.beta), sizes);
    norm.operands[Norm::Sum] = launcher.operand(call.output(1), sizes);
    norm.operands[Norm::Y] = launcher.operand(call.output());
    launcher.start(norm);
  });
}

}  // namespace

void add_norm_kernels(KernelRegistry& registry) {
  add_kernel(registry, {"LayerNormalization", "RMSNormalization"}, "cuda_norm", bind_norm);
  add_kernel(registry, {"rw.AddLayerNorm", "rw.AddRmsNorm"}, "cuda_add_norm", bind_norm);
  add_kernel(registry, {"rw.EmbedLayerNorm"}, "cuda_embed_norm", bind_norm);
}

}  // namespace rw::cuda
