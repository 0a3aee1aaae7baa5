// Ops that only move elements. Each is one or more strided copies.

#include "kernels/cuda/movement.h"

#include <algorithm>
#include <utility>

#include "runtime/backends/cuda/binding.h"

namespace rw::cuda {
namespace {

/// From the first input to the first result, over the result's places.
Copy copy_to_result(const KernelCall& call, Launcher& launcher) {
  return {launcher.extents(call.output().sizes),
          {launcher.operand(call.input(0)), launcher.operand(call.output())}};
}

void walk_expand(const KernelCall& call, Launcher& launcher) {
  Copy copy = copy_to_result(call, launcher);
  copy.operands[Copy::From] = launcher.operand(call.input(0), call.output().sizes);
  launcher.start(copy);
}

void walk_slice(const KernelCall& call, Launcher& launcher) {
  const TensorView x = call.input(0), starts = call.input(1), axes = call.input(3);
  const TensorView steps = call.input(4);
  for (const TensorView& list : {axes, steps})
    launcher.require(!list || list.count() == starts.count());
  Copy copy = copy_to_result(call, launcher);
  Operand& from = copy.operands[Copy::From];
  unsigned seen = 0;
  for (int64_t i = 0; launcher.fits() && i < starts.count(); ++i) {
    const std::optional<int> axis = axis_in(axes ? integer_at(axes, i) : i, x.rank());
    if (!launcher.require(axis && (seen >> *axis & 1) == 0 && x.count() > 0)) return;
    seen |= 1U << *axis;
    const int64_t size = x.size(*axis), given = integer_at(starts, i);
    const int64_t step = std::clamp(steps ? integer_at(steps, i) : 1, -size, size);
    const int64_t first = std::clamp<int64_t>(given < 0 ? given + size : given, 0, size - 1);
    const int64_t last = first + (call.output().size(*axis) - 1) * step;
    if (!launcher.require(step != 0 && last >= 0 && last < size)) return;
    from.data = advanced(from.data, from.element, first * from.strides[*axis]);
    from.strides[*axis] *= step;
  }
  launcher.start(copy);
}

std::unique_ptr<Kernel> bind_transpose(NodeInfo& node) {
  const std::optional<std::vector<int64_t>> order = node.integers("perm");
  if (!has_device_types(node) || !order || std::ssize(*order) != node.output().rank())
    return nullptr;
  return kernel_of([order = *order](const KernelCall& call, Launcher& launcher) {
    Copy copy = copy_to_result(call, launcher);
    const Operand dense = copy.operands[Copy::From];
    for (size_t axis = 0; axis < order.size(); ++axis) {
      const std::optional<int> source = axis_in(order[axis], call.output().rank());
      if (launcher.require(source.has_value()))
        copy.operands[Copy::From].strides[axis] = dense.strides[*source];
    }
    launcher.start(copy);
  });
}

/// Copies between `whole` and a part of it that starts `offset` along the axis.
void copy_part(const TensorView& whole, const TensorView& part, int axis, int64_t offset,
               Copy::Place whole_is, Launcher& launcher) {
  if (!launcher.require(part.rank() == whole.rank() &&
                        offset + part.size(axis) <= whole.size(axis)))
    return;
  for (int other = 0; other < whole.rank(); ++other)
    launcher.require(other == axis || part.size(other) == whole.size(other));
  Copy copy{launcher.extents(part.sizes), {launcher.operand(part), launcher.operand(part)}};
  Operand& window = copy.operands[whole_is] = launcher.operand(whole);
  window.data = advanced(window.data, window.element, offset * window.strides[axis]);
  if (part.count() > 0) launcher.start(copy);
}

void walk_concat(int axis, const KernelCall& call, Launcher& launcher) {
  int64_t offset = 0;
  for (const TensorView& part : call.inputs) {
    copy_part(call.output(), part, axis, offset, Copy::To, launcher);
    if (launcher.fits()) offset += part.size(axis);
  }
  launcher.require(offset == call.output().size(axis));
}

void walk_split(int axis, const KernelCall& call, Launcher& launcher) {
  const TensorView x = call.input(0), sizes = call.input(1);
  const auto parts = std::ssize(call.outputs);
  if (!launcher.require(!sizes || sizes.count() == parts)) return;
  int64_t offset = 0;
  for (int64_t i = 0; i < parts; ++i) {
    if (call.output(i)) copy_part(x, call.output(i), axis, offset, Copy::From, launcher);
    const int64_t size = sizes ? integer_at(sizes, i) : divide_up(x.size(axis), parts);
    if (!launcher.require(size >= 0 && size <= x.size(axis))) return;
    offset += size;
  }
  launcher.require(!sizes || offset == x.size(axis));
}

void walk_gather(int axis, const KernelCall& call, Launcher& launcher) {
  const TensorView x = call.input(0), indices = call.input(1);
  const Index inner = product_of(x.sizes.subspan(axis + 1)), count = indices.count();
  const Element element = *element_of(x.dtype);
  const int64_t sizes[] = {product_of(x.sizes.first(axis)), count, inner};
  launcher.start(Copy{launcher.extents(sizes),
                      {{x.data, element, {x.size(axis) * inner, 0, 1}},
                       {call.output().data, element, {count * inner, inner, 1}},
                       {indices.data, *element_of(indices.dtype), {0, 1, 0}}},
                      1,
                      {{x.size(axis), inner}}});
}

void walk_gather_elements(int axis, const KernelCall& call, Launcher& launcher) {
  const TensorView x = call.input(0), indices = call.input(1);
  if (!launcher.require(indices.rank() == x.rank())) return;
  for (int other = 0; other < x.rank(); ++other)
    launcher.require(other == axis || indices.size(other) <= x.size(other));
  Copy copy = copy_to_result(call, launcher);
  copy.operands[Copy::Indices] = launcher.operand(indices);
  copy.index_count = 1;
  copy.indexed[0] = {x.size(axis), std::exchange(copy.operands[Copy::From].strides[axis], 0)};
  launcher.start(copy);
}

void walk_gather_nd(const KernelCall& call, Launcher& launcher) {
  const TensorView x = call.input(0), indices = call.input(1);
  const int64_t depth = indices.rank() > 0 ? indices.size(-1) : 0;
  if (!launcher.require(depth > 0 && depth <= x.rank())) return;
  const Index inner = product_of(x.sizes.subspan(depth));
  const Operand dense = launcher.operand(x);
  const int64_t sizes[] = {indices.count() / depth, inner};
  Copy copy{launcher.extents(sizes),
            {{x.data, dense.element, {0, 1}},
             {call.output().data, dense.element, {inner, 1}},
             {indices.data, *element_of(indices.dtype), {depth, 0}}},
            static_cast<int>(depth)};
  for (int axis = 0; axis < depth; ++axis) copy.indexed[axis] = {x.size(axis), dense.strides[axis]};
  launcher.start(copy);
}

template <void (*kWalk)(const KernelCall&, Launcher&)>
std::unique_ptr<Kernel> bind_copy(NodeInfo& node) {
  const bool is_batched = node.integer("batch_dims").value_or(0) != 0;
  return has_device_types(node) && !is_batched ? kernel_of(kWalk) : nullptr;
}

template <void (*kWalk)(int, const KernelCall&, Launcher&)>
std::unique_ptr<Kernel> bind_copy_along(NodeInfo& node) {
  const std::optional<int> axis = axis_in(node.integer("axis").value_or(0), node.input(0).rank());
  if (!has_device_types(node) || !axis) return nullptr;
  return kernel_of(
      [=](const KernelCall& call, Launcher& launcher) { kWalk(*axis, call, launcher); });
}

}  // namespace

void add_movement_kernels(KernelRegistry& registry) {
  add_kernel(registry, {"Expand", "Identity"}, "cuda_copy", bind_copy<walk_expand>);
  add_kernel(registry, {"Slice"}, "cuda_copy", bind_copy<walk_slice>);
  add_kernel(registry, {"Transpose"}, "cuda_copy", bind_transpose);
  add_kernel(registry, {"Concat"}, "cuda_copy", bind_copy_along<walk_concat>);
  add_kernel(registry, {"Split"}, "cuda_copy", bind_copy_along<walk_split>);
  add_kernel(registry, {"Gather"}, "cuda_gather", bind_copy_along<walk_gather>);
  add_kernel(registry, {"GatherElements"}, "cuda_gather", bind_copy_along<walk_gather_elements>);
  add_kernel(registry, {"GatherND"}, "cuda_gather", bind_copy<walk_gather_nd>);
}

}  // namespace rw::cuda
