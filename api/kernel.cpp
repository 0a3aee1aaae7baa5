// Fits a user's kernel to the runtime's kernel interface.

#include <exception>
#include <mutex>

#include "api/access.h"
#include "engine/base/error.h"
#include "engine/base/text.h"

namespace rwengine {
namespace {

TensorView view_of(const rw::TensorView& view) {
  return {static_cast<DType>(view.dtype), view.sizes, view.data};
}

TensorView view_of(const rw::ValueFacts& facts) {
  return {static_cast<DType>(facts.dtype), facts.dims};
}

class NodeAdapter final : public KernelNode {
 public:
  explicit NodeAdapter(rw::NodeInfo& node) : node_(node) {}

  TensorView input(size_t slot) const override { return view_of(node_.input(slot)); }
  TensorView output(size_t index) const override { return view_of(node_.output(index)); }
  TensorView constant(size_t slot) const override { return view_of(node_.constant(slot)); }

  std::optional<int64_t> integer(std::string_view name) const override {
    return node_.integer(name);
  }
  std::optional<double> number(std::string_view name) const override { return node_.number(name); }
  std::optional<std::string> text(std::string_view name) const override { return node_.text(name); }
  std::optional<std::vector<int64_t>> integers(std::string_view name) const override {
    return node_.integers(name);
  }
  std::optional<std::vector<float>> numbers(std::string_view name) const override {
    return node_.numbers(name);
  }

 private:
  rw::NodeInfo& node_;
};

class CallAdapter final : public KernelCall {
 public:
  explicit CallAdapter(const rw::KernelCall& call) : call_(call) {}

  TensorView input(size_t slot) const override { return view_of(call_.input(slot)); }
  TensorView output(size_t index) const override { return view_of(call_.output(index)); }

  void parallel_for(int64_t count, const std::function<void(int64_t)>& task) const override {
    std::exception_ptr failure;
    std::mutex mutex;
    call_.workers->parallel_for(count, [&](int64_t index, int) {
      try {
        task(index);
      } catch (...) {
        const std::lock_guard lock(mutex);
        failure = std::current_exception();
      }
    });
    if (failure) std::rethrow_exception(failure);
  }

  /// The plug-in's queue starts with the CUDA stream's handle.
  void* stream() const override {
    return call_.stream ? *static_cast<void**>(call_.stream) : nullptr;
  }

 private:
  const rw::KernelCall& call_;
};

class KernelAdapter final : public rw::Kernel {
 public:
  explicit KernelAdapter(KernelFunction function) : function_(std::move(function)) {}

  std::optional<rw::KernelPlan> plan(const rw::KernelCall&) const override {
    return rw::KernelPlan{};
  }
  void run(const rw::KernelCall& call) const override { function_(CallAdapter(call)); }

 private:
  KernelFunction function_;
};

}  // namespace

rw::KernelDef detail::definition_of(const Kernel& kernel) {
  const rw::Schema* schema = Access::inside(kernel.defined_in).ops.find(kernel.op);
  const std::string op = rw::printable(kernel.op);
  if (!schema) rw::fail("there is a kernel for '{}', but no such op in its `defined_in`", op);
  if (!kernel.bind) rw::fail("the kernel for '{}' has no `bind`", op);
  if (kernel.device == Device::Reference)
    rw::fail("the kernel for '{}' must be for Cpu or Cuda", op);
  return {.op = kernel.op,
          .name = "user",
          .bind = [bind = kernel.bind](rw::NodeInfo& node) -> std::unique_ptr<rw::Kernel> {
            KernelFunction function = bind(NodeAdapter(node));
            return function ? std::make_unique<KernelAdapter>(std::move(function)) : nullptr;
          },
          .fingerprint = schema->is_fused() ? schema->body->fingerprint : rw::kShippedBody,
          .device = kernel.device == Device::Cuda ? "cuda" : "cpu",
          .additions = kernel.additions};
}

}  // namespace rwengine
