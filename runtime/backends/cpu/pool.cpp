// MaxPool and AveragePool along one or two axes.

#include "kernels/cpu/conv.h"
#include "kernels/cpu/quantized/max_pool.h"
#include "runtime/backends/cpu/image_call.h"
#include "runtime/calls/window.h"

namespace rw::cpu {
namespace {

class PoolKernel final : public FloatKernel, public LayoutUser {
 public:
  explicit PoolKernel(calls::Pool pool) : pool_(std::move(pool)) {
    image_inputs = 1;
    image_output = true;
  }

 private:
  std::optional<KernelPlan> plan_f32(const KernelCall& call) const override {
    return KernelPlan{ImageCall(call, *this).scratch_used()};
  }

  void run_f32(const KernelCall& call) const override {
    const ImageCall images(call, *this);
    images.read_inputs();
    pool_windows(pool_.op, pool_.window.over(call.input(0).sizes, call.output().sizes),
                 images.input(0), images.output(), call.workers->pool());
    images.write_output();
  }

  calls::Pool pool_;
};

class BytePoolKernel final : public Kernel, public LayoutUser {
 public:
  explicit BytePoolKernel(calls::Pool pool) : pool_(std::move(pool)) {
    image_inputs = 1;
    image_output = true;
  }

  std::optional<KernelPlan> plan(const KernelCall& call) const override {
    return KernelPlan{ImageCall(call, *this).scratch_used()};
  }

  void run(const KernelCall& call) const override {
    const ImageCall images(call, *this);
    const TensorView x = call.input(0);
    images.read_inputs();
    pool_largest_bytes(pool_.window.over(x.sizes, call.output().sizes), x.dtype == DType::I8,
                       images.input<uint8_t>(0), images.output<uint8_t>(), call.workers->pool());
    images.write_output();
  }

 private:
  calls::Pool pool_;
};

std::unique_ptr<Kernel> bind_pool(NodeInfo& node, const calls::Pool& call) {
  const DType dtype = node.output().dtype;
  if (dtype == DType::U8 || dtype == DType::I8) return std::make_unique<BytePoolKernel>(call);
  return computes_in_f32(node) ? std::make_unique<PoolKernel>(call) : nullptr;
}

}  // namespace

void add_pool_kernels(KernelRegistry& registry) {
  calls::add_decoded(registry, {"MaxPool", "AveragePool"}, "pool", bind_pool);
}

}  // namespace rw::cpu
