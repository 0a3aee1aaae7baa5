#pragma once

// What the files that bind nodes to the CUDA kernels share.

#include <array>

#include "kernels/cuda/layout.h"
#include "kernels/cuda/stream.h"
#include "runtime/calls/activation.h"

namespace rw::cuda {

void add_attention_kernels(KernelRegistry& registry);
void add_conv_kernels(KernelRegistry& registry);
void add_elementwise_kernels(KernelRegistry& registry);
void add_linear_kernels(KernelRegistry& registry);
void add_movement_kernels(KernelRegistry& registry);
void add_norm_kernels(KernelRegistry& registry);
void add_reduction_kernels(KernelRegistry& registry);
void add_weight_only_kernels(KernelRegistry& registry);

/// Why a node's 2:4 weights run as dense ones, or nothing.
std::string sparse_notice(const NodeInfo& node);

using SizeSpan = std::span<const int64_t>;

/// One walk over a call serves both to plan and to run it. The walk starts kernels only if there
/// is a stream, and ends early, with a refusal, at anything that they do not take.
class Launcher {
 public:
  Launcher(const KernelCall& call, const Stream* stream)
      : scratch_(call.scratch), stream_(stream) {}

  bool fits() const { return fits_; }
  /// Whether this and all before it held.
  bool require(bool condition) { return fits_ = fits_ && condition; }
  /// Null while planning.
  const Stream* stream() const { return fits_ ? stream_ : nullptr; }
  template <class Work>
  void start(const Work& work) const {
    if (stream()) run(work, *stream_);
  }
  /// 256-byte aligned; null while planning.
  void* take_scratch(size_t bytes);

  Extents extents(SizeSpan sizes);
  /// A dense tensor along the axes of `target`, to which it must broadcast. It may be absent.
  Operand operand(const TensorView& view, SizeSpan target);
  Operand operand(const TensorView& view) { return operand(view, view.sizes); }

  KernelPlan plan;

 private:
  std::byte* scratch_;
  const Stream* stream_;
  bool fits_ = true;
};

class DeviceKernel : public Kernel {
 public:
  std::optional<KernelPlan> plan(const KernelCall& call) const final;
  void run(const KernelCall& call) const final;

 private:
  virtual void walk(const KernelCall& call, Launcher& launcher) const = 0;
};

/// A kernel whose walk is a function of the call and the launcher.
template <class Walk>
std::unique_ptr<Kernel> kernel_of(Walk walk) {
  class Walker final : public DeviceKernel {
   public:
    explicit Walker(Walk walk) : walk_(std::move(walk)) {}

   private:
    void walk(const KernelCall& call, Launcher& launcher) const override { walk_(call, launcher); }
    Walk walk_;
  };
  return std::make_unique<Walker>(std::move(walk));
}

/// Each of the ops gets the same kernel, which is bound to the node or to its decoded call.
void add_kernel(KernelRegistry& registry, std::initializer_list<const char*> ops, const char* name,
                std::unique_ptr<Kernel> (*bind)(NodeInfo&));
template <class Call>
void add_kernel(KernelRegistry& registry, std::initializer_list<const char*> ops, const char* name,
                std::unique_ptr<Kernel> (*bind)(NodeInfo&, const Call&),
                const std::vector<std::string>& additions = {}) {
  calls::add_decoded(registry, ops, name, bind, "cuda", additions);
}

/// Empty for the types that no kernel takes.
std::optional<Element> element_of(DType dtype);
/// Whether it is f32, f16 or bf16.
bool is_device_float(DType dtype);
/// Whether kernels take the types of all inputs and results.
bool has_device_types(const NodeInfo& node);
/// The same, and the first result is a float.
bool computes_floats(const NodeInfo& node);

int64_t product_of(SizeSpan sizes);
/// Counted from the front; empty if out of range.
std::optional<int> axis_in(int64_t axis, int rank);
/// An element of an i32 or i64 tensor in host memory.
int64_t integer_at(const TensorView& view, int64_t index);

/// Sizes of up to kMaxAxes axes, with no allocation.
class SizeList {
 public:
  explicit SizeList(SizeSpan sizes = {}) { append(sizes); }
  SizeList& append(SizeSpan sizes) {
    for (const int64_t size : sizes) sizes_.at(count_++) = size;
    return *this;
  }
  int64_t& operator[](size_t axis) { return sizes_[axis]; }
  operator SizeSpan() const { return {sizes_.data(), count_}; }

 private:
  std::array<int64_t, kMaxAxes> sizes_{};
  size_t count_ = 0;
};

}  // namespace rw::cuda
