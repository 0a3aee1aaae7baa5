#include "runtime/backends/cpu/binding.h"

#include <algorithm>
#include <cmath>

#include "engine/base/error.h"
#include "kernels/cpu/elementwise.h"

namespace rw::cpu {
namespace {

bool is_16_bit_float(const TensorView& view) {
  return view.dtype == DType::F16 || view.dtype == DType::BF16;
}

}  // namespace

std::optional<Element> element_of(DType dtype) {
  switch (dtype) {
    case DType::F32: return Element::F32;
    case DType::F16: return Element::F16;
    case DType::BF16: return Element::BF16;
    default: return std::nullopt;
  }
}

bool computes_in_f32(const NodeInfo& node) {
  for (size_t slot = 0; slot < node.input_count(); ++slot) {
    if (node.input(slot).dtype == DType::F64) return false;
  }
  return element_of(node.output().dtype).has_value();
}

/// A call whose 16-bit tensors have f32 stand-ins at the start of its scratch.
class FloatKernel::WideCall : public KernelCall {
 public:
  WideCall(const KernelCall& narrow, uint32_t kept_types) : KernelCall(narrow) {
    Scratch memory(narrow.scratch);
    const auto stand_in = [&](const TensorView& view) {
      return is_16_bit_float(view) ? TensorView{DType::F32, view.sizes, memory.take(view.count())}
                                   : view;
    };
    for (size_t slot = 0; slot < inputs.size(); ++slot) {
      inputs_.at(slot) = kept_types >> slot & 1 ? inputs[slot] : stand_in(inputs[slot]);
    }
    for (size_t i = 0; i < outputs.size(); ++i) outputs_.at(i) = stand_in(outputs[i]);
    inputs = {inputs_.data(), inputs.size()};
    outputs = {outputs_.data(), outputs.size()};
    bytes_ = memory.used();
    scratch = memory.take<std::byte>(0);
  }

  size_t bytes() const { return bytes_; }

 private:
  std::array<TensorView, 10> inputs_;
  std::array<TensorView, 3> outputs_;
  size_t bytes_;
};

std::optional<KernelPlan> FloatKernel::plan(const KernelCall& call) const {
  const WideCall wide(call, kept_types_);
  std::optional<KernelPlan> result = plan_f32(wide);
  if (!result || wide.bytes() == 0) return result;
  result->scratch_bytes += wide.bytes();
  result->cache_inputs = KernelPlan().cache_inputs;  // stand-ins are dense
  return result;
}

void FloatKernel::run(const KernelCall& call) const {
  if (std::ranges::none_of(call.inputs, is_16_bit_float) && !is_16_bit_float(call.output())) {
    return run_f32(call);
  }
  const WideCall wide(call, kept_types_);
  ThreadPool& pool = call.workers->pool();
  for (size_t slot = 0; slot < call.inputs.size(); ++slot) {
    const TensorView& input = call.inputs[slot];
    if (input.dtype == wide.inputs[slot].dtype) continue;
    widen(*element_of(input.dtype), input.data, wide.inputs[slot].as<float>(), input.count(), pool);
  }
  run_f32(wide);
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    const TensorView& output = call.outputs[i];
    if (!is_16_bit_float(output)) continue;
    narrow(*element_of(output.dtype), wide.outputs[i].as<float>(), output.data, output.count(),
           pool);
  }
}

int64_t product_of(SizeSpan sizes) {
  int64_t product = 1;
  for (const int64_t size : sizes) product *= size;
  return product;
}

std::optional<Extents> extents_of(SizeSpan sizes) {
  if (sizes.size() > kMaxAxes) return std::nullopt;
  Extents extents{static_cast<int>(sizes.size())};
  std::ranges::copy(sizes, extents.sizes.begin());
  return extents;
}

std::optional<Strides> broadcast_strides(SizeSpan operand, SizeSpan target) {
  if (operand.size() > target.size() || target.size() > kMaxAxes) return std::nullopt;
  Strides strides{};
  int64_t stride = 1;
  for (size_t back = 1; back <= operand.size(); ++back) {
    const int64_t size = operand[operand.size() - back];
    if (size == 1) continue;
    if (size != target[target.size() - back]) return std::nullopt;
    strides[target.size() - back] = stride;
    stride *= size;
  }
  return strides;
}

bool has_sizes(const TensorView& operand, SizeSpan sizes) {
  const size_t shared = std::min(operand.sizes.size(), sizes.size());
  return operand.count() == product_of(sizes) &&
         product_of(sizes.last(shared)) == product_of(sizes) &&
         std::ranges::equal(operand.sizes.last(shared), sizes.last(shared));
}

const int64_t* checked_indices(const TensorView& indices, int64_t rows, int64_t* buffer) {
  const int64_t count = indices.count();
  const bool wide = indices.dtype == DType::I64;
  if (!wide) std::copy_n(indices.as<int32_t>(), count, buffer);
  const int64_t* checked = wide ? indices.as<int64_t>() : buffer;
  for (const int64_t index : std::span(checked, count)) {
    if (index < -rows || index >= rows) {
      fail("index {} is out of range for an axis of size {}", index, rows);
    }
  }
  return checked;
}

}  // namespace rw::cpu
