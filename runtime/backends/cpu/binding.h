#pragma once

// What the files that bind nodes to the CPU kernels share.

#include "kernels/cpu/simd.h"
#include "kernels/cpu/sizes.h"
#include "runtime/calls/activation.h"

namespace rw::cpu {

/// For the MatMuls that the kernels of `linear.cpp` decline.
std::unique_ptr<Kernel> bind_batched_product(NodeInfo& node);

using SizeSpan = std::span<const int64_t>;

/// Empty unless f32, f16 or bf16.
std::optional<Element> element_of(DType dtype);
/// Whether the first result has one of those types, and no input is f64.
bool computes_in_f32(const NodeInfo& node);

/// A kernel written for f32. Its 16-bit inputs are widened before it runs, and its results
/// narrowed.
class FloatKernel : public Kernel {
 public:
  std::optional<KernelPlan> plan(const KernelCall& call) const final;
  void run(const KernelCall& call) const final;

 protected:
  virtual std::optional<KernelPlan> plan_f32(const KernelCall& call) const = 0;
  virtual void run_f32(const KernelCall& call) const = 0;
  /// The kernel reads this input in its own type, or not at all.
  void keep_type(size_t slot) { kept_types_ |= 1U << slot; }

 private:
  class WideCall;
  uint32_t kept_types_ = 0;
};

int64_t product_of(SizeSpan sizes);
/// Empty past kMaxAxes.
std::optional<Extents> extents_of(SizeSpan sizes);
/// The strides of a dense operand along the axes of `target`. Empty if it does not broadcast to it.
std::optional<Strides> broadcast_strides(SizeSpan operand, SizeSpan target);
/// Whether `operand` has just these sizes, apart from leading 1s.
bool has_sizes(const TensorView& operand, SizeSpan sizes);

/// Indices of either integer type as i64, through `buffer` if need be. Throws for one outside
/// [-rows, rows).
const int64_t* checked_indices(const TensorView& indices, int64_t rows, int64_t* buffer);

}  // namespace rw::cpu
