#include "runtime/backends/cuda/binding.h"

#include <algorithm>
#include <cmath>

namespace rw::cuda {

void* Launcher::take_scratch(size_t bytes) {
  void* start = stream_ ? scratch_ + plan.scratch_bytes : nullptr;
  plan.scratch_bytes += round_up(static_cast<Index>(bytes), 256);
  return start;
}

Extents Launcher::extents(SizeSpan sizes) {
  Extents extents;
  if (!require(sizes.size() <= kMaxAxes) || sizes.empty()) return extents;
  extents.rank = static_cast<int>(sizes.size());
  std::ranges::copy(sizes, extents.sizes);
  return extents;
}

Operand Launcher::operand(const TensorView& view, SizeSpan target) {
  if (!view || !require(view.sizes.size() <= target.size() && target.size() <= kMaxAxes)) return {};
  Operand operand{view.data, *element_of(view.dtype)};
  Index stride = 1;
  for (int back = 1; back <= view.rank(); stride *= view.size(-back++)) {
    if (view.size(-back) == 1) continue;
    require(view.size(-back) == target[target.size() - back]);
    operand.strides[target.size() - back] = stride;
  }
  return operand;
}

std::optional<KernelPlan> DeviceKernel::plan(const KernelCall& call) const {
  const auto is_too_large = [](const TensorView& view) {
    return view.rank() > kMaxAxes || view.count() > INT32_MAX;
  };
  if (std::ranges::any_of(call.inputs, is_too_large) ||
      std::ranges::any_of(call.outputs, is_too_large)) {
    return std::nullopt;
  }
  Launcher launcher(call, nullptr);
  walk(call, launcher);
  return launcher.fits() ? std::optional(launcher.plan) : std::nullopt;
}

void DeviceKernel::run(const KernelCall& call) const {
  const OnOurDevice device;
  Launcher launcher(call, static_cast<const Stream*>(call.stream));
  walk(call, launcher);
}

void add_kernel(KernelRegistry& registry, std::initializer_list<const char*> ops, const char* name,
                std::unique_ptr<Kernel> (*bind)(NodeInfo&)) {
  for (const char* op : ops) registry.add({.op = op, .name = name, .bind = bind, .device = "cuda"});
}

std::optional<Element> element_of(DType dtype) {
  switch (dtype) {
    case DType::F32: return Element::F32;
    case DType::F16: return Element::F16;
    case DType::BF16: return Element::BF16;
    case DType::Bool: return Element::Bool;
    case DType::I32: return Element::I32;
    case DType::I64: return Element::I64;
    default: return std::nullopt;
  }
}

bool is_device_float(DType dtype) {
  return dtype == DType::F32 || dtype == DType::F16 || dtype == DType::BF16;
}

bool has_device_types(const NodeInfo& node) {
  for (size_t place = 0; place < std::max(node.input_count(), node.output_count()); ++place) {
    for (const ValueFacts* value : {&node.input(place), &node.output(place)}) {
      if (*value && !element_of(value->dtype)) return false;
    }
  }
  return true;
}

bool computes_floats(const NodeInfo& node) {
  return has_device_types(node) && is_device_float(node.output().dtype);
}

int64_t product_of(SizeSpan sizes) { return TensorView{.sizes = sizes}.count(); }

std::optional<int> axis_in(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) return std::nullopt;
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

int64_t integer_at(const TensorView& view, int64_t index) {
  return view.dtype == DType::I64 ? view.as<int64_t>()[index] : view.as<int32_t>()[index];
}

}  // namespace rw::cuda
