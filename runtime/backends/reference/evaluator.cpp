#include "runtime/backends/reference/evaluator.h"

#include "engine/base/text.h"
#include "runtime/backends/reference/op_table.h"
#include "runtime/interface/op_call.h"

namespace rw {
namespace {

/// A call whose memory is tensors of its own.
class TensorCall final : public OpCall {
 public:
  TensorCall(std::span<const Tensor> tensors, std::span<const TensorView> views,
             const Attributes& attributes, size_t output_count)
      : OpCall(views, attributes, output_count, nullptr), results(output_count), inputs_(tensors) {}

  void output_view(IntSpan sizes) override {
    results.at(0) = inputs_[0].reshaped({sizes.begin(), sizes.end()});
  }

  std::vector<Tensor> results;

 private:
  std::byte* allocate_output(size_t index, DType dtype, IntSpan sizes, uint32_t) override {
    if (dtype == DType::String) fail("strings are not supported");
    results[index] = Tensor::allocate(dtype, {sizes.begin(), sizes.end()});
    return results[index].mutable_bytes();
  }

  std::byte* allocate_scratch(size_t bytes) override {
    scratch_.push_back(Tensor::allocate(DType::U8, {static_cast<int64_t>(bytes)}));
    return scratch_.back().mutable_bytes();
  }

  std::span<const Tensor> inputs_;
  std::vector<Tensor> scratch_;
};

class ReferenceEvaluator final : public Evaluator {
 public:
  bool supports(OpName op) const override { return reference::find_plain_kernel(op) != nullptr; }

  std::vector<Tensor> evaluate(OpName op, std::span<const Tensor> inputs,
                               const Attributes& attributes, size_t output_count) const override {
    const PlainKernel kernel = reference::find_plain_kernel(op);
    if (!kernel) fail("no kernel computes the op '{}'", printable(op.str()));
    if (const auto* value = attributes.get_if<Tensor>("value"); value && op == "Constant") {
      return {*value};
    }
    std::vector<Tensor> ready(inputs.size());
    std::vector<TensorView> views(inputs.size());
    for (size_t slot = 0; slot < inputs.size(); ++slot) {
      if (!inputs[slot]) continue;
      Tensor& tensor = ready[slot] = inputs[slot].resolved();
      views[slot] = {tensor.dtype(), tensor.sizes(), tensor.mutable_bytes()};
    }
    TensorCall call(ready, views, attributes, output_count);
    try {
      call.run(kernel);
    } catch (const Error& error) {
      fail("{}: {}", op.str(), error.what());
    }
    for (size_t index = 0; index < output_count; ++index) {
      if (!call.results[index]) fail("{} has no result {}", op.str(), index);
    }
    return std::move(call.results);
  }
};

}  // namespace

const Evaluator& reference_evaluator() {
  static const ReferenceEvaluator evaluator;
  return evaluator;
}

}  // namespace rw
