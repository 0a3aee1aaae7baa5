// Binds reductions, softmax and global pools to the device's kernel.

#include "kernels/cuda/reduction.h"

#include <bit>

#include "runtime/backends/cuda/binding.h"

namespace rw::cuda {
namespace {

/// `axes` has a bit for each axis, and they must be neighbours.
void start_reduction(Reduction::Op op, unsigned axes, const KernelCall& call, Launcher& launcher) {
  const TensorView x = call.input(0);
  const int first = std::countr_zero(axes), count = std::popcount(axes);
  if (!launcher.require(axes != 0 && std::has_single_bit((axes >> first) + 1) && x.count() > 0))
    return;
  const auto size = [](SizeSpan sizes) { return static_cast<unsigned>(product_of(sizes)); };
  const Reduction reduction{op,
                            *element_of(x.dtype),
                            size(x.sizes.first(first)),
                            size(x.sizes.subspan(first, count)),
                            size(x.sizes.subspan(first + count)),
                            x.data,
                            call.output().data};
  launcher.require(call.output().count() ==
                   x.count() / (op < Reduction::Softmax ? reduction.length : 1));
  launcher.start(reduction);
}

/// None if one is out of range.
unsigned axis_bits(const TensorView& axes, int rank) {
  unsigned bits = 0;
  for (int64_t i = 0; i < axes.count(); ++i) {
    const std::optional<int> axis = axis_in(integer_at(axes, i), rank);
    if (!axis) return 0;
    bits |= 1U << *axis;
  }
  return bits;
}

template <Reduction::Op kOp>
std::unique_ptr<Kernel> bind_listed_axes(NodeInfo& node) {
  const bool takes_integers = kOp == Reduction::Sum || kOp == Reduction::RunningSum;
  if (!(takes_integers ? has_device_types(node) : computes_floats(node))) return nullptr;
  if (node.integer("exclusive").value_or(0) != 0 || node.integer("reverse").value_or(0) != 0)
    return nullptr;
  const bool empty_is_all = node.integer("noop_with_empty_axes").value_or(0) == 0;
  return kernel_of([=](const KernelCall& call, Launcher& launcher) {
    const int rank = call.input(0).rank();
    const bool is_listed = call.input(1) && call.input(1).count() > 0;
    const unsigned all = empty_is_all ? (1U << rank) - 1 : 0;
    start_reduction(kOp, is_listed ? axis_bits(call.input(1), rank) : all, call, launcher);
  });
}

std::unique_ptr<Kernel> bind_fixed_axes(const NodeInfo& node, Reduction::Op op, unsigned axes) {
  if (!computes_floats(node)) return nullptr;
  return kernel_of([=](const KernelCall& call, Launcher& launcher) {
    start_reduction(op, axes, call, launcher);
  });
}

std::unique_ptr<Kernel> bind_softmax(NodeInfo& node) {
  const auto axis = axis_in(node.integer("axis").value_or(-1), node.output().rank());
  return axis && *axis < kMaxAxes ? bind_fixed_axes(node, Reduction::Softmax, 1U << *axis)
                                  : nullptr;
}

std::unique_ptr<Kernel> bind_global_pool(NodeInfo& node) {
  if (node.output().rank() > kMaxAxes) return nullptr;
  return bind_fixed_axes(node, node.op() == "GlobalMaxPool" ? Reduction::Max : Reduction::Mean,
                         ((1U << node.output().rank()) - 1) & ~3U);
}

}  // namespace

void add_reduction_kernels(KernelRegistry& registry) {
  add_kernel(registry, {"ReduceSum"}, "cuda_reduce", bind_listed_axes<Reduction::Sum>);
  add_kernel(registry, {"ReduceMean"}, "cuda_reduce", bind_listed_axes<Reduction::Mean>);
  add_kernel(registry, {"ReduceMax"}, "cuda_reduce", bind_listed_axes<Reduction::Max>);
  add_kernel(registry, {"ReduceMin"}, "cuda_reduce", bind_listed_axes<Reduction::Min>);
  add_kernel(registry, {"CumSum"}, "cuda_reduce", bind_listed_axes<Reduction::RunningSum>);
  add_kernel(registry, {"GlobalAveragePool", "GlobalMaxPool"}, "cuda_reduce", bind_global_pool);
  add_kernel(registry, {"Softmax"}, "cuda_softmax", bind_softmax);
}

}  // namespace rw::cuda
